import itertools

import numpy as np

from robotd.learn.jit import kernel
from robotd.learn.networks import matmul

UNTOUCHED = 7.0


@kernel
def every_form(left, right, products, transposed):
    matmul.multiply(left, right, products[0], matmul.NO_FLOOR)
    matmul.multiply(left, right, products[1], np.float32(0))
    matmul.multiply_row(left[:1], right, products[2], matmul.NO_FLOOR)
    matmul.multiply_narrow(left, right, products[3])
    matmul.transpose(left, len(left), transposed)


def test_every_shape_of_block_gives_the_same_product_and_writes_nothing_else():
    random = np.random.default_rng(0)
    for rows, depth, columns in itertools.product((1, 3, 8, 21), (1, 8, 19), (32, 64)):
        left = random.standard_normal((rows, depth), np.float32)
        right = random.standard_normal((depth, columns), np.float32)
        products = np.full((4, rows + 1, columns), UNTOUCHED, np.float32)
        transposed = np.full((depth, rows + 1), UNTOUCHED, np.float32)
        every_form(left, right, products, transposed)

        whole, expected = products[0, :rows], np.full_like(products, UNTOUCHED)
        np.testing.assert_allclose(whole, left @ right, atol=1e-5)
        expected[0, :rows], expected[1, :rows], expected[2, 0] = whole, whole.clip(0), whole[0]
        expected[3, :rows, : matmul.NARROW] = whole[:, : matmul.NARROW]
        np.testing.assert_array_equal(products, expected)
        np.testing.assert_array_equal(transposed, np.c_[left.T, np.full(depth, UNTOUCHED)])
