"""Tables, claims and figures."""
