"""Products of small single-precision matrices.

At 32x32 BLAS spends most of its time packing, and LLVM will not keep a plain loop's sums in
registers, so the innermost block is spelled out in LLVM's vector instructions.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from robotd.learn.arrays import Singles
from robotd.learn.jit import inner

_ROWS, _LANES = 4, 32


def padded(columns: int) -> int:
    return -(-columns // _LANES) * _LANES


@inner
def multiply(left: Singles, right: Singles, product: Singles) -> None:
    """Write `left @ right` over the first rows of `product`. Spare rows of `right` are ignored.

    `right` and `product` are C-contiguous, and `right` has a `padded` number of columns.
    """
    last = len(left) - 1
    for row in range(0, len(left), _ROWS):
        rows = (row, min(row + 1, last), min(row + 2, last), min(row + 3, last))
        for column in range(0, right.shape[1], _LANES):
            _block(left, right, product, rows, column)


@intrinsic  # type: ignore[untyped-decorator]
def _block(typing: Any, left: Any, right: Any, product: Any, rows: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        # Only AVX-512 has registers for all of a block's sums. The result is the same in halves.
        width = _LANES if "+avx512f" in context.codegen().magic_tuple()[-1] else _LANES // 2
        for lane in range(0, _LANES, width):
            strip(context, builder, values, builder.add(values[4], values[4].type(lane)), width)

    def strip(context: Any, builder: Any, values: Any, column: Any, width: int) -> None:
        vector = ir.VectorType(ir.FloatType(), width)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), width), None)
        kinds = (left, right, product)
        arrays = [context.make_array(kinds[i])(context, builder, values[i]) for i in range(3)]

        def at(array: int, *index: Any) -> Any:
            item = cgutils.get_item_pointer(context, builder, kinds[array], arrays[array], index)
            return builder.bitcast(item, vector.as_pointer()) if array else item

        add_product = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
        )
        rows = cgutils.unpack_tuple(builder, values[3])
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[0].shape, 1)) as loop:
            lanes = builder.load(at(1, loop.index, column), align=4)
            for row, total in zip(rows, sums, strict=True):
                factor = builder.load(at(0, row, loop.index))
                factors = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
                factors = builder.shuffle_vector(factors, factors, first_lane)
                terms = [factors, lanes, builder.load(total)]
                builder.store(builder.call(add_product, terms), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), at(2, row, column), align=4)

    return types.void(left, right, product, rows, column), generate


@inner
def transpose(matrix: Singles, rows: int, transposed: Singles) -> None:
    """Write the first `rows` of `matrix` over the first columns of `transposed`."""
    for column in range(len(transposed)):
        for row in range(rows):
            transposed[column, row] = matrix[row, column]
