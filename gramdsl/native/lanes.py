"""SIMD vectors of floats for kernels. `backend/lanes.py` generates their LLVM code."""

from gramdsl.native.structs import Array

LANES = 4  # the narrowest width worth using


class Lanes:
    """A SIMD vector, which exists only inside kernels. A float operand is broadcast to every lane."""

    def __add__(self, other: Lanes | float) -> Lanes:
        raise NotImplementedError

    def __mul__(self, other: Lanes | float) -> Lanes:
        raise NotImplementedError


def load_lanes(items: Array[float], start: int, width: int) -> Lanes:
    """Load `width` items from the index `start`. `width` is a constant, and may span several registers."""
    raise NotImplementedError


def store_lanes(items: Array[float], start: int, lanes: Lanes) -> None:
    """Write `lanes` to `items` from the index `start`."""
    raise NotImplementedError


def spread(value: float, width: int) -> Lanes:
    """Broadcast `value` to `width` lanes. `width` is a constant."""
    raise NotImplementedError


def larger(first: Lanes, second: Lanes | float) -> Lanes:
    """Return the maximum in each lane."""
    raise NotImplementedError


def smaller(first: Lanes, second: Lanes | float) -> Lanes:
    """Return the minimum in each lane."""
    raise NotImplementedError


def log_add(first: Lanes, second: Lanes | float) -> Lanes:
    """Return log(exp(first) + exp(second)) in each lane. The operands must be finite."""
    raise NotImplementedError


def sum_lanes(lanes: Lanes) -> float:
    """Return the sum over all lanes."""
    raise NotImplementedError
