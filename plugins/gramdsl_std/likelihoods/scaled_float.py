"""This module adds and multiplies probabilities that would underflow a float, without taking logarithms."""

import math

import numpy as np

from gramdsl.api import Record, Struct, kernel

BASE = 2.0**-256
LOG_BASE = math.log(BASE)
ZERO_EXPONENT = 2**40  # the exponent of zero, which exceeds that of any other value


class ScaledFloat(Record):
    """A scaled float is `mantissa * BASE ** exponent`, with `mantissa` either zero or at least `BASE`."""

    mantissa: float
    exponent: int

    @kernel
    def __add__(self, other: ScaledFloat) -> ScaledFloat:
        if self.exponent == other.exponent:
            return ScaledFloat(self.mantissa + other.mantissa, self.exponent)
        larger, smaller = (self, other) if self.exponent < other.exponent else (other, self)
        addend = smaller.mantissa * BASE if smaller.exponent == larger.exponent + 1 else 0.0
        return ScaledFloat(larger.mantissa + addend, larger.exponent)

    @kernel
    def __mul__(self, other: ScaledFloat) -> ScaledFloat:
        return normalize_float(self.mantissa * other.mantissa, self.exponent + other.exponent)

    @kernel
    def compute_log(self) -> float:
        return math.log(self.mantissa) + self.exponent * LOG_BASE


@kernel
def normalize_float(mantissa: float, exponent: int) -> ScaledFloat:
    """Return `mantissa * BASE ** exponent` as a `ScaledFloat`, for any non-negative `mantissa`."""
    while mantissa < BASE and mantissa > 0:
        mantissa *= 1 / BASE
        exponent += 1
    return ScaledFloat(mantissa, exponent)


class StoredScaledFloat(Struct):
    """This struct holds a `ScaledFloat` in an array."""

    mantissa: float
    exponent: int

    @kernel
    def get_value(self) -> ScaledFloat:
        return ScaledFloat(self.mantissa, self.exponent)

    @kernel
    def set_value(self, value: ScaledFloat) -> None:
        self.mantissa = value.mantissa
        self.exponent = value.exponent


def compute_powers(base: float, count: int) -> np.ndarray:
    """Return `base ** 0` to `base ** (count - 1)`, as an array of `StoredScaledFloat`."""
    powers: np.ndarray = StoredScaledFloat.array(count)
    powers["exponent"], log_mantissas = np.divmod(np.arange(count) * math.log(base), LOG_BASE)
    powers["mantissa"] = np.exp(log_mantissas)
    return powers
