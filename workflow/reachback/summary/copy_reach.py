"""Path counts and the gradient at initialisation, set beside the outcome at each distance."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from reachback.study.job import Job
from reachback.summary.copy_figures import CHANCE
from reachback.summary.copy_records import records
from reachback.summary.style import save_figure, save_table, use_style

COLUMNS = [
    *["shape", "model", "residual", "distance", "seed"],
    *["paths_with_skips", "paths_without_skips", "gradient"],
]
MOST_COLUMNS = 8
SMALLEST_GRADIENT = 1e-8  # an RNN's goes on falling for 25 more decades


def reach_table(job: Job, runs: pd.DataFrame) -> pd.DataFrame:
    """One row for each shape, distance and seed; `best_loss` is from its shortest training."""
    parts = [
        pd.DataFrame(record["tables"]["reach"]).assign(**record["columns"])
        for record in records(job, "reach")
    ]
    key = ["shape", "distance", "seed"]
    shortest = runs[runs.steps == runs.groupby("shape").steps.transform("min")]
    table = pd.concat(parts).reindex(columns=COLUMNS)
    return table.merge(shortest[[*key, "steps", "best_loss"]], how="left").astype(
        {"steps": "Int64"}
    )


def _draw_paths(axes: Axes, rows: pd.DataFrame) -> None:
    counts = rows.drop_duplicates("distance").set_index("distance")
    for column, skips in (("paths_with_skips", True), ("paths_without_skips", False)):
        own = skips == rows.residual.iloc[0]
        label = f"{'with' if skips else 'without'} skips"
        axes.plot(counts[column], c="C0" if own else ".6", ls="-" if own else "--", label=label)
    axes.set_yscale("log", nonpositive="mask")
    axes.legend(fontsize="x-small")


def _draw_shape(gradient: Axes, loss: Axes, rows: pd.DataFrame, color: str) -> None:
    mean = rows.groupby("distance")[["gradient", "best_loss"]].mean()
    gradient.plot(mean.gradient, color=color, label=rows["shape"].iloc[0])
    loss.plot(mean.best_loss.dropna(), color=color, lw=1)
    loss.plot(rows.distance, rows.best_loss, "o", color=color, ms=4)


def reach_figure(table: pd.DataFrame) -> Figure:
    """A column for each convolutional shape, and one for all the models that have no paths."""
    has_paths = table.paths_with_skips.notna()
    columns = list(table[has_paths].groupby("shape", sort=False))[:MOST_COLUMNS]
    columns += [] if has_paths.all() else [("other models", table[~has_paths])]
    size = (0.8 + 2.9 * len(columns), 7.5)
    figure, grid = plt.subplots(
        3, len(columns), figsize=size, sharex="col", sharey="row", squeeze=False
    )
    for (paths, gradient, loss), (title, rows) in zip(grid.T, columns, strict=True):
        paths.set_title(title)
        for index, (_, shape) in enumerate(rows.groupby("shape", sort=False)):
            _draw_shape(gradient, loss, shape, f"C{index}")
        if rows.paths_with_skips.notna().any():
            _draw_paths(paths, rows)
            last = rows.distance[rows.paths_with_skips > 0].max() + 2
        else:
            paths.axis("off")
            paths.legend(*gradient.get_legend_handles_labels(), loc="lower center")
            last = rows.distance[rows.best_loss.notna()].max() + 2
        gradient.set_yscale("log", nonpositive="mask")
        loss.axhline(CHANCE, color=".6", linestyle=":", zorder=1)
        loss.set(xlabel="distance (characters)", xlim=(0, last))
        loss.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 4, 10], integer=True))
    reached = table.gradient[table.gradient > 0]
    grid[0, 0].set_ylabel("paths")
    grid[1, 0].set_ylabel("gradient at initialisation")
    grid[1, 0].set_ylim(max(reached.min() / 2, SMALLEST_GRADIENT), 2 * reached.max())
    grid[2, 0].set_ylabel("best validation loss (nats)")
    return figure


def run(job: Job) -> None:
    use_style()
    table = reach_table(job, pd.read_csv(job.inputs["tables/copy"]))
    save_table(table, job.outputs["table"])
    save_figure(reach_figure(table), job.outputs["figure"], job.provenance)
