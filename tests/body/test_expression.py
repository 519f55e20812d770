"""Expressions, against Python's own evaluation of the same text."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robotd.body.expression import MAX_DEPTH, MAX_LENGTH, evaluate, parse
from robotd.errors import SettingsError

NAMES = ["a", "light_right", "prediction.bump_any"]
FUNCTIONS = {
    "abs": abs,
    "min": min,
    "max": max,
    "sqrt": math.sqrt,
    "log": math.log,
    "exp": math.exp,
}
BETWEEN = ["+", "-", "*", "/", "//", "%", "<", "<=", ">", ">=", "==", "!=", "and", "or"]


def grown(parts):
    return st.one_of(
        st.builds("({} {} {})".format, parts, st.sampled_from(BETWEEN), parts),
        st.builds("({}{})".format, st.sampled_from(["-", "+", "not "]), parts),
        st.builds("{}({})".format, st.sampled_from(["abs", "sqrt", "log", "exp"]), parts),
        st.builds("{}({}, {}, {})".format, st.sampled_from(["min", "max"]), parts, parts, parts),
        st.builds("({} < {} <= {})".format, parts, parts, parts),
        st.builds("({} if {} else {})".format, parts, parts, parts),
        st.builds("({}) ** 2".format, parts),
    )


def value(text, *values):
    return evaluate(parse(text, NAMES), np.array([*values, 0.0, 0.0, 0.0][:3]))


@settings(max_examples=400)
@given(
    st.recursive(st.sampled_from([*NAMES, "0.0", "1.0", "2.5", "1e2"]), grown, max_leaves=8),
    st.lists(st.sampled_from([-3.0, -0.5, 0.0, 1.0, 2.5, 7.0]), min_size=3, max_size=3),
)
def test_it_agrees_with_python(text, values):
    known = {"a": values[0], "light_right": values[1], "soon": values[2]}
    got = value(text, *values)
    try:
        expected = eval(text.replace(NAMES[2], "soon"), FUNCTIONS | known)
    except ArithmeticError, ValueError:
        return
    assert got == pytest.approx(float(expected))


@settings(max_examples=1500)
@given(st.lists(st.sampled_from([*NAMES, *FUNCTIONS, *BETWEEN, *"().,[]:'\\1e_ \n\0é", "if"])))
def test_any_text_is_an_expression_or_is_refused(pieces):
    try:
        assert isinstance(value("".join(pieces)), float)
    except SettingsError as error:
        assert "at character" in str(error)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("2 * ligth_right", "character 5: there is no signal 'ligth_right'.*light_right"),
        ("prediction.bump_an", "mean prediction.bump_any"),
        ("1 + sqr(a)", "character 5: there is no function 'sqr'.*sqrt"),
        ("a ^ 2", r"\*\*"),
        ("0,5 * a", "decimals with a point"),
        ("(a + 1", "never closed"),
        ("min(a)", "two values"),
        ("__import__('os').system('true')", "only numbers"),
        ("a.__class__", "no signal"),
        ("1e999", "only numbers"),
        ("a" + " " * MAX_LENGTH, "limit of 2,000"),
        ("-" * (MAX_DEPTH + 1) + "a", "nested over 100"),
        ("(" * 900 + "a" + ")" * 900, "nested"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(SettingsError, match=said):
        parse(text, NAMES)


def test_nan_spreads_unless_its_branch_is_not_taken():
    for text in ("sqrt(a) > 0", "min(1, log(a))", "not sqrt(a)", "0 * (1 / (a + 1))"):
        assert math.isnan(value(text, -1.0))
    assert value("sqrt(a) if a > 0 else 4", -1.0) == 4
    assert value("a > 0 and log(a)", -1.0) == 0
