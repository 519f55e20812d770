"""`robotd learn --plot`: predictions over the returns that followed."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np

from robotd.files import replacing
from robotd_tools.report.plotting import COLOURS, panels, short, style
from robotd_tools.tables.learn import Prediction

MAX_PLOTTED = 12
_PENS: dict[str, dict[str, Any]] = {
    "return that followed": {"color": "0.65", "linewidth": 2.2},
    "prediction": {"color": COLOURS[0], "linewidth": 0.9},
}


def plot(predictions: list[Prediction], path: Path) -> None:
    """A row of panels for each prediction: the whole log and, if it is long, its end."""
    views = []
    is_long = any(p.score.closed > p.score.latest.shape[1] for p in predictions)
    for prediction in predictions[:MAX_PLOTTED]:
        score, name = prediction.score, short(prediction.name, 30)
        means, size = score.means()[:, :, prediction.column], score.block_rows
        title = f"{name}, all rows" + f" (means of {size:,})" * (size > 1)
        views.append((title, (np.arange(means.shape[1]) + 0.5) * size + 0.5, means))
        if is_long:
            latest = score.latest[:, :, prediction.column]
            rows = np.arange(score.closed - latest.shape[1], score.closed) + 1.0
            views.append((f"{name}, the last rows", rows, latest))
    with matplotlib.rc_context(style("screen")):
        figure, axes = panels([view[0] for view in views], _PENS, columns=1 + is_long)
        for ax, (_, rows, (truths, guesses)) in zip(axes, views, strict=True):
            for values, pen in zip((truths, guesses), _PENS.values(), strict=True):
                ax.plot(rows, values, **pen)
            ax.set(xlabel="row", ylabel="discounted sum")
            if not len(rows):
                ax.text(
                    0.5, 0.5, "too few rows for this gamma", ha="center", transform=ax.transAxes
                )
        with replacing(path, durable=False) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
