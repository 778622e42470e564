"""One trellis step: a vector times a block of transitions, both padded to multiples of `LANES`.

Each step depends on the previous one, so its latency is what limits speed. Rows are therefore combined four
at a time, as a tree.
"""

from collections.abc import Callable

from gramdsl.algorithms.estimation.linear_algebra import Floats, create_tiled_kernel
from gramdsl.api import LANES, Lanes, kernel, larger, load_lanes, store_lanes

Operation = Callable[[Lanes, Lanes], Lanes]


def _create_step_kernel(combine: Operation, finish: Operation) -> Callable[..., None]:
    """Return a kernel that reduces a block's scaled rows with `combine`, and then applies `finish`."""

    @create_tiled_kernel
    def multiply_tiles(tile_width: int) -> Callable[..., None]:
        """Return the kernel for `tile_width` columns of the block."""
        # A small block is scaled first, while the previous step is still computing the vector.
        scales_block_first = finish is _multiply_lanes and tile_width == LANES

        @kernel
        def scale_row(block: Floats, offset: int, operand: Lanes, factor: float) -> Lanes:
            row = load_lanes(block, offset, tile_width)
            return (row * operand if scales_block_first else row) * factor

        @kernel
        def combine_four_rows(
            vector: Floats, row: int, block: Floats, offset: int, width: int, operand: Lanes
        ) -> Lanes:
            first = scale_row(block, offset, operand, vector[row])
            second = scale_row(block, offset + width, operand, vector[row + 1])
            third = scale_row(block, offset + 2 * width, operand, vector[row + 2])
            fourth = scale_row(block, offset + 3 * width, operand, vector[row + 3])
            return combine(combine(first, second), combine(third, fourth))

        @kernel
        def multiply_tile(
            column: int, width: int, vector: Floats, block: Floats, operands: Floats, output: Floats
        ) -> None:
            operand = load_lanes(operands, column, tile_width)
            row = 4
            total = combine_four_rows(vector, 0, block, column, width, operand)
            while row < len(vector):
                total = combine(
                    total, combine_four_rows(vector, row, block, row * width + column, width, operand)
                )
                row += 4
            store_lanes(output, column, total if scales_block_first else finish(total, operand))

        return multiply_tile

    @kernel
    def apply_step(vector: Floats, block: Floats, operand: Floats, output: Floats) -> None:
        """Set `output` to `finish(vector · block, operand)`."""
        multiply_tiles(len(output), (vector, block, operand, output))

    return apply_step


@kernel
def _add_lanes(first: Lanes, second: Lanes) -> Lanes:
    return first + second


@kernel
def _multiply_lanes(first: Lanes, second: Lanes) -> Lanes:
    return first * second


@kernel
def _max_lanes(first: Lanes, second: Lanes) -> Lanes:
    return larger(first, second)


apply_forward_step = _create_step_kernel(_add_lanes, _multiply_lanes)
apply_viterbi_step = _create_step_kernel(_max_lanes, _multiply_lanes)
apply_backward_step = _create_step_kernel(_add_lanes, _add_lanes)
