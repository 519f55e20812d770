"""Expressions over named signals, such as a task's reward.

One is parsed into an array of operations, so editing it compiles nothing, and it is never run as
Python.
"""

import ast
import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from robotd.errors import SettingsError, printable
from robotd.learn.arrays import Floats, Indices, constant
from robotd.learn.jit import inline, kernel
from robotd.settings import suggest

MAX_LENGTH, MAX_DEPTH = 2000, 100
_SHOWN = 35  # characters to either side of a mistake
_LARGEST_NUMBER = 1e300  # a larger whole number may not fit in a float

(
    _NUMBER, _SIGNAL, _IF, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _FLOOR_DIVIDE, _MODULO, _POWER,
    _LESS, _AT_MOST, _MORE, _AT_LEAST, _EQUAL, _UNEQUAL, _MIN, _MAX, _ABS, _SQRT, _LOG, _EXP,
) = range(22)  # fmt: skip
_OPERATORS: dict[type, int] = {
    ast.Add: _ADD,
    ast.Sub: _SUBTRACT,
    ast.Mult: _MULTIPLY,
    ast.Div: _DIVIDE,
    ast.FloorDiv: _FLOOR_DIVIDE,
    ast.Mod: _MODULO,
    ast.Pow: _POWER,
    ast.Lt: _LESS,
    ast.LtE: _AT_MOST,
    ast.Gt: _MORE,
    ast.GtE: _AT_LEAST,
    ast.Eq: _EQUAL,
    ast.NotEq: _UNEQUAL,
}
_FUNCTIONS = {"abs": _ABS, "min": _MIN, "max": _MAX, "sqrt": _SQRT, "log": _LOG, "exp": _EXP}


class Expression(NamedTuple):
    """Step i works out result i from earlier ones. The last result is the value."""

    steps: Indices  # [step, (operation, operand, operand, operand)]
    numbers: Floats
    results: Floats


def parse(text: str | None, names: Sequence[str], setting: str = "expression") -> Expression:
    """`names` are those of the values that `evaluate` will be given. None is always 0."""
    parser = _Parser(text or "0", names, setting)
    return Expression(
        constant(parser.steps, np.int32), constant(parser.numbers), np.zeros(len(parser.steps))
    )


def places_read(expression: Expression) -> list[int]:
    return sorted({int(place) for kind, place, *_ in expression.steps if kind == _SIGNAL})


class _Parser:
    def __init__(self, text: str, names: Sequence[str], setting: str) -> None:
        if len(text) > MAX_LENGTH:
            raise SettingsError(f"{setting} is over the limit of {MAX_LENGTH:,} characters.")
        self._text, self._names, self._setting = " ".join(text.split()), names, setting
        self.steps: list[tuple[int, int, int, int]] = []
        self.numbers: list[float] = []
        for column, character in enumerate(self._text):
            if character == "#" or not (character.isascii() and character.isprintable()):
                self._refuse(column, f"{character!r} has no meaning in an expression.")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._text, mode="eval")
        except SyntaxError as error:
            column = (error.offset or len(self._text) + 1) - 1
            self._refuse(column, f"{error.msg.partition('. Perhaps')[0].rstrip('.')}.")
        except RecursionError, MemoryError:
            self._refuse(0, f"it is nested over {MAX_DEPTH} deep.")
        self._value(tree.body, 0)

    def _value(self, node: ast.expr, depth: int) -> int:
        """Add the steps that work `node` out, and return the last one's place."""
        if depth > MAX_DEPTH:
            self._refuse(node.col_offset, f"it is nested over {MAX_DEPTH} deep.")

        def values(*nodes: ast.expr) -> list[int]:
            return [self._value(each, depth + 1) for each in nodes]

        match node:
            case ast.Constant(int(number) | float(number)) if abs(number) < _LARGEST_NUMBER:
                return self._number(number)
            case ast.Name() | ast.Attribute():
                return self._signal(node)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self._step(_OPERATORS[type(operator)], *values(left, right))
            case ast.UnaryOp(ast.Not(), operand):
                return self._step(_EQUAL, self._number(0), *values(operand))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                factor = self._number(-1 if isinstance(sign, ast.USub) else 1)
                return self._step(_MULTIPLY, factor, *values(operand))
            case ast.IfExp(test, then, otherwise):
                return self._step(_IF, *values(test, then, otherwise))
            case ast.BoolOp(operator, operands):
                return self._join(isinstance(operator, ast.And), values(*operands))
            case ast.Compare(left, signs, rest) if all(type(sign) in _OPERATORS for sign in signs):
                terms = values(left, *rest)
                pairs = zip(signs, terms, terms[1:], strict=False)
                return self._join(True, [self._step(_OPERATORS[type(s)], *p) for s, *p in pairs])
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, values(*arguments), node.col_offset)
            case ast.BinOp(op=ast.BitXor()):
                self._refuse(node.col_offset, "write a power with **, not ^.")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                self._refuse(node.col_offset, "write `and` and `or`, not & and |.")
            case ast.Tuple():
                self._refuse(node.col_offset, "it has a stray comma. Write decimals with a point.")
        self._refuse(
            node.col_offset,
            "an expression has only numbers, signals, arithmetic, comparisons, and, or, not, "
            f"if-else, and {', '.join(_FUNCTIONS)}.",
        )

    def _signal(self, node: ast.expr) -> int:
        name = self._text[node.col_offset : node.end_col_offset]
        if name not in self._names:
            hint = suggest(name[:60], filter(None, self._names), most=24)
            self._refuse(node.col_offset, f"there is no signal {name[:60]!r}. {hint}")
        return self._step(_SIGNAL, self._names.index(name))

    def _call(self, name: str, arguments: list[int], column: int) -> int:
        if name not in _FUNCTIONS:
            self._refuse(column, f"there is no function {name[:60]!r}. {suggest(name, _FUNCTIONS)}")
        operation = _FUNCTIONS[name]
        if operation not in (_MIN, _MAX):
            if len(arguments) != 1:
                self._refuse(column, f"{name} takes one value.")
            return self._step(operation, *arguments)
        if len(arguments) < 2:
            self._refuse(column, f"{name} takes two values or more.")
        result, *rest = arguments
        for argument in rest:
            result = self._step(operation, result, argument)
        return result

    def _join(self, by_and: bool, operands: list[int]) -> int:
        """Join by `and`, or else by `or`. As in Python, the value is the operand that decides."""
        result, *rest = operands
        for operand in rest:
            if_true, if_false = (operand, result) if by_and else (result, operand)
            result = self._step(_IF, result, if_true, if_false)
        return result

    def _number(self, number: float) -> int:
        self.numbers.append(number)
        return self._step(_NUMBER, len(self.numbers) - 1)

    def _step(self, operation: int, first: int, second: int = 0, third: int = 0) -> int:
        self.steps.append((operation, first, second, third))
        return len(self.steps) - 1

    def _refuse(self, column: int, problem: str) -> NoReturn:
        start = max(column - _SHOWN, 0)
        shown = printable(self._text[start : column + _SHOWN])
        raise SettingsError(
            f"{self._setting}, at character {column + 1}: {problem}\n"
            f"  {shown}\n  {'^':>{column - start + 1}}"
        )


@kernel
def evaluate(expression: Expression, values: Floats) -> float:
    """Never raises. A result with no meaning is NaN or infinite, and a NaN spreads."""
    steps, results = expression.steps, expression.results
    for step in range(len(steps)):
        operation, first, second = steps[step, 0], steps[step, 1], steps[step, 2]
        if operation == _NUMBER:
            results[step] = expression.numbers[first]
        elif operation == _SIGNAL:
            results[step] = values[first]
        elif math.isnan(results[first]):
            results[step] = math.nan
        elif operation == _IF:
            results[step] = results[second if results[first] else steps[step, 3]]
        elif operation < _ABS and math.isnan(results[second]):
            results[step] = math.nan
        else:
            results[step] = _apply(operation, results[first], results[second])
    return float(results[-1])


@inline
def _apply(operation: int, a: float, b: float) -> float:
    if operation == _ADD:
        return a + b
    if operation == _SUBTRACT:
        return a - b
    if operation == _MULTIPLY:
        return a * b
    if operation == _DIVIDE:
        return a / b
    if operation == _FLOOR_DIVIDE:
        return a // b
    if operation == _MODULO:
        return a % b
    if operation == _POWER:
        return math.pow(a, b)
    if operation == _LESS:
        return 1.0 * (a < b)
    if operation == _AT_MOST:
        return 1.0 * (a <= b)
    if operation == _MORE:
        return 1.0 * (a > b)
    if operation == _AT_LEAST:
        return 1.0 * (a >= b)
    if operation == _EQUAL:
        return 1.0 * (a == b)
    if operation == _UNEQUAL:
        return 1.0 * (a != b)
    if operation == _MIN:
        return a if a < b else b
    if operation == _MAX:
        return b if a < b else a
    if operation == _ABS:
        return abs(a)
    if operation == _SQRT:
        return math.sqrt(a)
    return math.log(a) if operation == _LOG else math.exp(a)
