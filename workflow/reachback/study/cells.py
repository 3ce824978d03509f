"""A cell: one reservoir's settings, and the instruments that read it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from reachback.errors import ReachbackError
from reachback.study.catalog import INSTRUMENTS, RECURRENCES, SPLITS
from reachback.study.digests import digest, file_stem
from reachback.study.values import NUMBER, Block, OneOrMore, as_number, listed, make_block, one_of

MAX_UNITS = 32_768
MAX_BITS = 30
MAX_CELLS = 20_000


def is_matrix_file(recurrence: str) -> bool:
    return recurrence.lower().endswith((".npy", ".npz"))


def _recurrence(value: Any) -> Any:
    return str(value) if is_matrix_file(str(value)) else one_of(RECURRENCES).func(value)  # type: ignore[call-arg]


def _bits(value: Any) -> Any:
    if str(value).strip().lower() == "float32":
        return "float32"
    if str(value).strip().isalpha() or as_number(value) not in range(MAX_BITS + 1):
        raise ValueError(f"should be a whole number from 0 to {MAX_BITS}, or float32, not {value}")
    return int(as_number(value))


Scale = Annotated[float, Field(ge=0, le=100), NUMBER]
BITS_SCHEMA = {
    "anyOf": [{"type": "integer", "minimum": 0, "maximum": MAX_BITS}, {"const": "float32"}]
}


class ReservoirSettings(Block):
    """One reservoir."""

    recurrence: Annotated[str, BeforeValidator(_recurrence)] = "permutation"
    """permutation, delay, rotation, sparse, orthogonal, or the path of a .npy or .npz matrix."""
    rho: Scale | None = None
    """Spectral radius (a delay line's weight). Only a matrix from a file can go without."""
    bits: Annotated[
        int | Literal["float32"], BeforeValidator(_bits), WithJsonSchema(BITS_SCHEMA)
    ] = "float32"
    """States are rounded to multiples of 2^-bits; float32 leaves the rounding out."""
    units: Annotated[int, Field(ge=1, le=MAX_UNITS), NUMBER] = 1024
    """Size of the state."""
    activation: Annotated[str, one_of(["tanh", "linear", "clip"])] = "tanh"
    """tanh, linear, or clip (to [-1, 1])."""
    leak: Annotated[float, Field(gt=0, le=1), NUMBER] = 1.0
    """Share of the state that each step replaces."""
    washout: Annotated[int, Field(ge=0), NUMBER] = 200
    """States that instruments skip at the start of each split."""
    fan_in: Annotated[int, Field(ge=1), NUMBER] = 10
    """Sources of each unit in a sparse recurrence."""
    input_code: Annotated[str, one_of(["hadamard", "random"])] = "hadamard"
    """hadamard (units must be a power of two) or random."""
    input_scale: Scale = 1.0
    """Factor on the input codes."""
    bias_scale: Scale | None = None
    """Half-width of the bias. Unset: 0 for a linear cell and 0.2 for any other."""
    rounding: Annotated[str, one_of(["nearest", "truncate"])] = "nearest"
    """nearest (ties to even) or truncate (toward zero)."""

    def resolved(self) -> "ReservoirSettings":
        """Check that the values fit together, and fill in those that others imply."""
        implied: dict[str, Any] = {}
        if is_matrix_file(self.recurrence):
            from reachback.matrices import load_matrix

            implied["units"] = load_matrix(Path(self.recurrence), MAX_UNITS).shape[0]
        elif self.rho is None:
            raise ReachbackError(f"a {self.recurrence} recurrence needs `rho`, such as rho: 0.8")
        if self.bias_scale is None:
            implied["bias_scale"] = 0.0 if self.activation == "linear" else 0.2
        if self.bits == "float32":
            implied["rounding"] = "nearest"
        units = implied.get("units", self.units)
        if self.input_code == "hadamard" and units & (units - 1):
            raise ReachbackError(
                f"Hadamard codes need units to be a power of two, not {units}: "
                f"use units: {1 << units.bit_length()}, or input_code: random"
            )
        if self.recurrence == "sparse" and self.fan_in > units:
            raise ReachbackError(f"fan_in {self.fan_in} is more than the {units} units: lower it")
        if self.recurrence == "rotation" and units % 2:
            raise ReachbackError(f"a rotation needs an even number of units, not {units}")
        return self.model_copy(update=implied)

    def described(self) -> dict[str, Any]:
        """The values that matter to this reservoir, as plain data with no folder names."""
        return self.model_dump() | {
            "recurrence": Path(self.recurrence).name,
            "fan_in": self.fan_in if self.recurrence == "sparse" else None,
        }


_LISTS: dict[str, Any] = {
    key: (OneOrMore[field.rebuild_annotation()], Field(None, description=field.description))  # type: ignore[misc]
    for key, field in ReservoirSettings.model_fields.items()
}
CellGrid = make_block(
    "CellGrid",
    "Cells: every combination of the listed values.",
    instruments=(
        Annotated[list[Annotated[str, one_of(INSTRUMENTS)]], BeforeValidator(listed)] | None,
        Field(None, description="What to measure. Unset: every instrument that applies."),
    ),
    **_LISTS,
)


@dataclass(frozen=True)
class Cell:
    name: str
    reservoir: ReservoirSettings
    instruments: tuple[str, ...]

    @property
    def splits(self) -> list[str]:
        read = {split for name in self.instruments for split in INSTRUMENTS[name].reads}
        return [split for split in SPLITS if split in read] or ["validation"]


def expand(grids: Iterable[Any], defaults: ReservoirSettings) -> dict[str, Cell]:
    """Multiply out the grids. A cell listed twice is one cell, with the instruments of both."""
    cells: dict[str, Cell] = {}
    for index, grid in enumerate(grids):
        try:
            for reservoir in _combinations(grid, defaults):
                name = _name(reservoir, defaults)
                wanted = grid.instruments
                if wanted is None:
                    wanted = [key for key, entry in INSTRUMENTS.items() if entry.applies(reservoir)]
                wanted = {*wanted, *(cells[name].instruments if name in cells else ())}
                cells[name] = Cell(name, reservoir, tuple(k for k in INSTRUMENTS if k in wanted))
                if len(cells) > MAX_CELLS:
                    raise ReachbackError(f"a study holds at most {MAX_CELLS:,} cells: split it")
        except ReachbackError as error:
            raise ReachbackError(f"cells[{index}]: {error}") from None
    return cells


def _combinations(grid: Any, defaults: ReservoirSettings) -> Iterator[ReservoirSettings]:
    axes = {key: getattr(grid, key) for key in _LISTS if key in grid.model_fields_set}
    if prod(map(len, axes.values())) > MAX_CELLS:
        raise ReachbackError(f"these lists multiply out past the limit of {MAX_CELLS:,} cells")
    if "rounding" in axes and set(axes.get("bits", [defaults.bits])) == {"float32"}:
        raise ReachbackError("rounding does not apply to bits: float32; remove it")
    for values in product(*axes.values()):
        stated = defaults.model_copy(update=dict(zip(axes, values, strict=True)))
        if "fan_in" in axes and stated.recurrence != "sparse":
            raise ReachbackError(f"fan_in does not apply to a {stated.recurrence} cell; remove it")
        reservoir = stated.resolved()
        if "units" in axes and reservoir.units != stated.units:
            raise ReachbackError(f"{stated.recurrence} has {reservoir.units} units; remove `units`")
        yield reservoir


def recurrence_label(recurrence: str) -> str:
    """A recurrence as part of a path. Files of one name in two folders get two labels."""
    if not is_matrix_file(recurrence):
        return recurrence
    return f"{file_stem(Path(recurrence))}.{digest(Path(recurrence).as_posix())[:6]}"


def _name(cell: ReservoirSettings, defaults: ReservoirSettings) -> str:
    """The four axes of the paper, then whatever the cell sets apart from the study's defaults."""
    parts = [recurrence_label(cell.recurrence), cell.activation]
    parts += [] if cell.rho is None else [f"rho{_spell(cell.rho)}"]
    parts += ["float32" if cell.bits == "float32" else f"b{cell.bits}"]
    usual = defaults.model_dump()
    if usual["bias_scale"] is None:
        usual["bias_scale"] = 0.0 if cell.activation == "linear" else 0.2
    if cell.bits == "float32":
        usual["rounding"] = cell.rounding
    if is_matrix_file(cell.recurrence):
        usual["units"] = cell.units
    for key, value in cell:
        if key not in ("recurrence", "activation", "rho", "bits") and value != usual[key]:
            parts.append(value if isinstance(value, str) else key.replace("_", "") + _spell(value))
    return "-".join(parts)


def _spell(number: float) -> str:
    return repr(number + 0).removesuffix(".0")
