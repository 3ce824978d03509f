"""One look for every figure, and one way to write a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

PALETTE = "colorblind"  # for categories
RAMP = "viridis"  # for ordered values


def use_style() -> None:
    mpl.use("agg")
    # Users' file names reach titles and legends, where a $ must stay a $.
    rc = {"figure.constrained_layout.use": True, "text.parse_math": False, "grid.color": ".92"}
    sns.set_theme(context="notebook", style="whitegrid", palette=PALETTE, rc=rc)


def save_figure(figure: Figure, path: Path, provenance: Mapping[str, Any]) -> None:
    """Save a PNG that records its key and, if it has one, its corpus."""
    metadata = {"Software": f"Reachback {provenance['reachback']}", "Comment": provenance["key"]}
    if "corpus" in provenance:
        metadata["Source"] = provenance["corpus"]["name"]
    figure.savefig(path, dpi=130, bbox_inches="tight", metadata=metadata)


def save_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV in which no text can be taken for a spreadsheet formula."""

    def as_text(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    text = table.select_dtypes(exclude=["number", "bool"]).astype(object)
    safe = table.assign(**{name: pd.Series(map(as_text, c), c.index, object) for name, c in text.items()})
    safe.to_csv(path, index=False, lineterminator="\n")
