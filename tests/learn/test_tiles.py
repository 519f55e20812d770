import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.errors import SettingsError
from robotd.learn.spec import Signal
from robotd.learn.tiles import Group, encode, tile_coder

SIGNALS = (Signal("x", -1, 3), Signal("y", 0, 1), Signal("light", 0, 4095, log=True))
GROUPS = [Group(("x", "y"), 8, 4), Group(("light",), 3, 5), Group((), 1, 1)]
CODER = tile_coder(SIGNALS, GROUPS)


def active(*signals):
    features = np.zeros(len(CODER.first), np.int32)
    encode(CODER, np.array(signals, float), features)
    return features


@given(st.floats(-1, 3), st.floats(0, 1), st.floats(0, 4095))
def test_features_match_the_textbook(x, y, light):
    joint = [25 * t + int(x + 1 + t / 8) + 5 * int(4 * y + 3 * t % 8 / 8) for t in range(8)]
    level = math.log1p(light) * (5 / math.log1p(4095))
    assert list(active(x, y, light)) == [
        *joint,
        *(200 + 6 * t + int(level + t / 3) for t in range(3)),
        218,
    ]


@given(st.floats(), st.floats(), st.floats())
def test_any_values_give_one_feature_in_each_tiling(x, y, light):
    features = active(x, y, light)
    assert (features >= CODER.first).all()
    assert (features < [*CODER.first[1:], CODER.features]).all()


def test_values_out_of_range_clip_and_nan_reads_as_low():
    assert (active(99, -math.inf, math.nan) == active(3, 0, 0)).all()


def test_nearer_points_share_more_features():
    shared = [(active(0, 0.5, 0) == active(x, 0.5, 0))[:8].sum() for x in (0, 0.25, 0.5, 1)]
    assert shared == [8, 6, 4, 0]


def test_bad_groups_are_refused():
    with pytest.raises(SettingsError, match="Did you mean light"):
        tile_coder(SIGNALS, [Group(("lihgt",), 1, 1)])
    with pytest.raises(SettingsError, match="fewer tiles"):
        tile_coder(SIGNALS, [Group(("x", "y", "light"), 8, 1000)])
