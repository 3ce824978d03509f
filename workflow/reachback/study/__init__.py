"""Typed settings, the plan and provenance. No numerics, so it imports in a blink."""
