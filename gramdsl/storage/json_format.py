"""This module formats the JSON of stored runs and of `--json`."""

import json
import math
from typing import Any


def format_json(value: Any, indent: int | None = None) -> str:
    """Format `value` as strict JSON, in which a log probability of -inf is null."""
    return json.dumps(_replace_non_finite(value), indent=indent)


def _replace_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
