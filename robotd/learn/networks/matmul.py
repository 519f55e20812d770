"""Products of small single-precision matrices.

At 32x32 BLAS spends most of its time packing, and LLVM will not keep a plain loop's sums in
registers, so the innermost block is spelled out in LLVM's vector instructions. Each sum is taken in
the same order whatever the block's shape, so the shape changes no result.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from robotd.learn.arrays import Singles
from robotd.learn.jit import inner

_ROWS, _LANES = 4, 32
_MOST_SUMS = 64  # that fit in registers at once. Twice as many do with AVX-512.
_TILE = 8  # the side of a square that is transposed in registers
NARROW = 8  # columns, and the rows of a block of them
NO_FLOOR = np.float32(-math.inf)


def padded(columns: int) -> int:
    return -(-columns // _LANES) * _LANES


@inner
def multiply(left: Singles, right: Singles, product: Singles, floor: np.float32) -> None:
    """Write `max(left @ right, floor)` over the first rows of `product`.

    `right` and `product` are C-contiguous. `right` has a `padded` number of columns, and its spare
    rows are ignored.
    """
    for row in range(0, len(left), _ROWS):
        for column in range(0, right.shape[1], _LANES):
            _block(left, right, product, floor, row, column, _ROWS, _LANES)


@inner
def multiply_row(left: Singles, right: Singles, product: Singles, floor: np.float32) -> None:
    """`multiply` for a `left` of one row."""
    for column in range(0, right.shape[1], _LANES):
        _block(left, right, product, floor, 0, column, 1, _LANES)


@inner
def multiply_narrow(left: Singles, right: Singles, product: Singles) -> None:
    """`multiply` for only the first NARROW columns."""
    for row in range(0, len(left), NARROW):
        _block(left, right, product, NO_FLOOR, row, 0, NARROW, NARROW)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _block(
    typing: Any,
    left: Any,
    right: Any,
    product: Any,
    floor: Any,
    row: Any,
    column: Any,
    height: Any,
    width: Any,
) -> Any:
    """Its `height` and `width` are constants. Rows past the end repeat the last."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        has_avx512 = "+avx512f" in context.codegen().magic_tuple()[-1]
        lanes = min(width.literal_value, _MOST_SUMS * (1 + has_avx512) // height.literal_value)
        for lane in range(0, width.literal_value, lanes):
            strip(context, builder, values, builder.add(values[5], values[5].type(lane)), lanes)

    def strip(context: Any, builder: Any, values: Any, column: Any, lanes: int) -> None:
        vector, kinds = ir.VectorType(ir.FloatType(), lanes), (left, right, product)
        arrays = [context.make_array(kinds[i])(context, builder, values[i]) for i in range(3)]

        def at(array: int, *index: Any) -> Any:
            item = cgutils.get_item_pointer(context, builder, kinds[array], arrays[array], index)
            return builder.bitcast(item, vector.as_pointer()) if array else item

        def spread(number: Any) -> Any:
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))

        add_product = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f32"
        )
        count, depth = cgutils.unpack_tuple(builder, arrays[0].shape)
        rows = [values[4]]
        while len(rows) < height.literal_value:
            after = builder.add(rows[-1], count.type(1))
            rows.append(builder.select(builder.icmp_signed("<", after, count), after, rows[-1]))
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            factors = builder.load(at(1, loop.index, column), align=4)
            for row, total in zip(rows, sums, strict=True):
                terms = [spread(builder.load(at(0, row, loop.index))), factors, builder.load(total)]
                builder.store(builder.call(add_product, terms), total)
        floors = spread(values[3])
        for row, total in zip(rows, map(builder.load, sums), strict=True):
            kept = builder.select(builder.fcmp_ordered("<", total, floors), floors, total)
            builder.store(kept, at(2, row, column), align=4)

    return types.void(left, right, product, floor, types.intp, types.intp, height, width), generate


@inner
def transpose(matrix: Singles, rows: int, transposed: Singles) -> None:
    """Write the first `rows` of `matrix` over the first columns of `transposed`.

    Both are C-contiguous.
    """
    columns = len(transposed)
    tiled_rows, tiled_columns = rows - rows % _TILE, columns - columns % _TILE
    for column in range(0, tiled_columns, _TILE):
        for row in range(0, tiled_rows, _TILE):
            _transpose_tile(matrix, transposed, row, column)
    for row in range(rows):
        for column in range(tiled_columns if row < tiled_rows else 0, columns):
            transposed[column, row] = matrix[row, column]


@intrinsic  # type: ignore[untyped-decorator]
def _transpose_tile(typing: Any, matrix: Any, transposed: Any, row: Any, column: Any) -> Any:
    vector, places = ir.VectorType(ir.FloatType(), _TILE), ir.VectorType(ir.IntType(32), _TILE)
    half = _TILE // 2

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def lines(array: int, first: Any, column: Any) -> Iterator[Any]:
            kind = signature.args[array]
            whole = context.make_array(kind)(context, builder, values[array])
            for line in range(_TILE):
                index = builder.add(first, first.type(line)), column
                item = cgutils.get_item_pointer(context, builder, kind, whole, index)
                yield builder.bitcast(item, vector.as_pointer())

        tile = [builder.load(line, align=4) for line in lines(0, values[2], values[3])]
        # Interleaving the top half's lines with the bottom's, log₂ times, transposes it.
        orders = [[at + i // 2 + i % 2 * _TILE for i in range(_TILE)] for at in (0, half)]
        for _ in range(half.bit_length()):
            pairs = zip(tile[:half], tile[half:], strict=True)
            tile = [builder.shuffle_vector(a, b, places(each)) for a, b in pairs for each in orders]
        for numbers, line in zip(tile, lines(1, values[3], values[2]), strict=True):
            builder.store(numbers, line, align=4)

    assert matrix.layout == transposed.layout == "C"
    return types.void(matrix, transposed, types.intp, types.intp), generate
