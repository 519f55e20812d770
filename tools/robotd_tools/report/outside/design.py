"""Whether a column's values were given to the runs beforehand, or came out of them."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

_SLACK = 1.25  # on the number of distinct runs, since each agent may have lost a few


def is_outcome(column: Any, cells: Any, runs: Any, chance: float) -> bool:
    """Whether each agent has the same runs, and the column follows no plan over them.

    An experiment with a further factor would repeat its seeds for each level, or give the levels
    to its runs in some order. An order counts if it is less likely than `chance`. Each argument
    has a row for each run, and `cells` tells the agents and worlds apart.
    """
    places = pd.to_numeric(runs.astype(str).str.extract(r"(\d+)\D*$", expand=False))
    table = pd.DataFrame({"cell": cells, "place": places, "level": pd.factorize(column)[0]})
    table["run"] = places if places.notna().all() else runs  # ppo-3 and dqn-3 are both run 3
    sizes = table["cell"].value_counts()
    if table.duplicated(["cell", "run"]).any() or table["run"].nunique() > _SLACK * sizes.max():
        return False
    table = table.sort_values("place", kind="stable")
    by_cell = table.groupby("cell")["level"]
    levels, changes = by_cell.nunique(), (by_cell.diff() != 0).groupby(table["cell"]).sum()
    # The logarithm of the number of ways to deal each cell's levels to its runs.
    ways = gammaln(sizes + 1) - gammaln(by_cell.value_counts() + 1).groupby("cell").sum()
    surprise = 0.0
    if (changes == levels).all():  # each level has a block of runs
        surprise = (ways - gammaln(levels + 1)).sum()
    if table.groupby("run")["level"].nunique().max() == 1:  # the seed decides the level
        surprise = max(surprise, ways.sum() - ways.max())
    return bool(np.round(surprise, 9) <= -math.log(chance))
