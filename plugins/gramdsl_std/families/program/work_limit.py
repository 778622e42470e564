"""This module limits the work of parsing, by a count of operations and by a stop condition."""

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class WorkLimit:
    """Parsing stops once it has used `max_operations` chart operations, or `is_cancelled` returns true."""

    max_operations: float = math.inf
    is_cancelled: Callable[[], bool] = lambda: False
    operation_count: float = 0

    @property
    def remaining_operations(self) -> float:
        return self.max_operations - self.operation_count

    def is_reached(self) -> bool:
        return self.remaining_operations <= 0 or self.is_cancelled()
