"""Small matrix products for kernels. Matrices are flat and row-major, with widths in multiples of `LANES`.

The overhead of a BLAS call exceeds the run time of most of these products.
"""

from collections.abc import Callable

import numpy as np

from gramdsl.native.kernels import kernel
from gramdsl.native.lanes import LANES, Lanes, load_lanes, spread, store_lanes
from gramdsl.native.structs import Array

Floats = Array[float]

CACHE_LINE_BYTES = 64
FLOAT_BYTES = 8


def pad_to_lanes[Size: (int, np.ndarray)](size: Size) -> Size:
    """Return `size` rounded up to a multiple of `LANES`."""
    rounded: Size = -(-size // LANES) * LANES
    return rounded


def allocate_aligned(size: int) -> np.ndarray:
    """Return `size` zeros that start on a cache line, so that no vector spans two lines."""
    memory = np.zeros(size + CACHE_LINE_BYTES // FLOAT_BYTES)
    offset = -memory.ctypes.data % CACHE_LINE_BYTES // FLOAT_BYTES
    return memory[offset : offset + size]


def create_tiled_kernel(create_tile_kernel: Callable[[int], Callable[..., None]]) -> Callable[..., None]:
    """Return a kernel that processes a matrix's columns in the widest tiles that fit.

    `create_tile_kernel(tile_width)` returns the kernel for one tile, whose sums stay in registers.
    """
    run_8_vectors, run_4_vectors, run_2_vectors, run_1_vector = map(
        create_tile_kernel, (8 * LANES, 4 * LANES, 2 * LANES, LANES)
    )

    @kernel
    def run_tiles(width: int, operands: tuple[object, ...]) -> None:
        """Call the tile kernels with `operands` until they have processed `width` columns."""
        if width == LANES:
            run_1_vector(0, width, *operands)
            return
        column = 0
        while column + 8 * LANES <= width:
            run_8_vectors(column, width, *operands)
            column += 8 * LANES
        if width & 4 * LANES:
            run_4_vectors(column, width, *operands)
            column += 4 * LANES
        if width & 2 * LANES:
            run_2_vectors(column, width, *operands)
        if width & LANES:
            run_1_vector(width - LANES, width, *operands)

    return run_tiles


def create_product_kernel(
    multiply_add: Callable[[Lanes, Lanes, float], Lanes], zero: float
) -> Callable[..., None]:
    """Return a kernel for vector · matrix in the semiring that `multiply_add` and `zero` define.

    The kernel overwrites `output`, or adds to it if `accumulate` is true.
    """

    @create_tiled_kernel
    def multiply_tiles(tile_width: int) -> Callable[..., None]:
        @kernel
        def multiply_tile(
            column: int, width: int, vector: Floats, matrix: Floats, output: Floats, accumulate: bool
        ) -> None:
            total = load_lanes(output, column, tile_width) if accumulate else spread(zero, tile_width)
            for row in range(len(vector)):
                total = multiply_add(total, load_lanes(matrix, row * width + column, tile_width), vector[row])
            store_lanes(output, column, total)

        return multiply_tile

    @kernel
    def multiply_row_vector(vector: Floats, matrix: Floats, output: Floats, accumulate: bool) -> None:
        multiply_tiles(len(output), (vector, matrix, output, accumulate))

    return multiply_row_vector


@kernel
def add_scaled(total: Lanes, values: Lanes, factor: float) -> Lanes:
    """Return `total + values * factor`."""
    return total + values * factor


multiply_vector_matrix = create_product_kernel(add_scaled, 0.0)


@create_tiled_kernel
def _add_outer_product_tiles(tile_width: int) -> Callable[..., None]:
    """Return the kernel that adds the outer products to `tile_width` columns of the matrix."""

    @kernel
    def add_tile(
        column: int,
        width: int,
        left_vectors: Floats,
        right_vectors: Floats,
        stride: int,
        row_count: int,
        matrix: Floats,
    ) -> None:
        for row in range(row_count):
            total = load_lanes(matrix, row * width + column, tile_width)
            offset = 0
            while offset < len(right_vectors):
                total = (
                    total
                    + load_lanes(right_vectors, offset + column, tile_width) * left_vectors[offset + row]
                )
                offset += stride
            store_lanes(matrix, row * width + column, total)

    return add_tile


@kernel
def add_outer_products(
    left_vectors: Floats, right_vectors: Floats, stride: int, row_count: int, width: int, matrix: Floats
) -> None:
    """Add Σ left ⊗ right to `matrix`, over pairs of vectors that are `stride` apart in their arrays."""
    _add_outer_product_tiles(width, (left_vectors, right_vectors, stride, row_count, matrix))
