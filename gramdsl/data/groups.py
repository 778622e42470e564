"""Grouping rows, to fit a model to each group."""

import numpy as np

from gramdsl.data.arrays import IndexEncoder
from gramdsl.data.observations import Observations
from gramdsl.errors import InputError, suggest_name

MAX_GROUPS = 1000


def group_row_indices(data: Observations) -> dict[tuple[str, ...], np.ndarray]:
    """Return the row indices for each combination of the traits in `data.per`, by first occurrence."""
    for trait in data.per:
        if trait not in data.traits:
            hint = f"{suggest_name(trait, data.traits)}; a table's column counts if it is among those in `by`"
            raise InputError(f"the sequences have no `{trait}` to be grouped by", hint=hint)
    if not data.per:
        return {(): np.arange(len(data.rows))}
    numbering = IndexEncoder[tuple[str, ...]]()
    group_indices = numbering(zip(*(data.traits[trait] for trait in data.per), strict=True))
    if (group_count := len(numbering.keys)) > MAX_GROUPS:
        raise InputError(f"`per` makes {group_count:,} groups, and the maximum is {MAX_GROUPS:,}")
    boundaries = np.cumsum(np.bincount(group_indices))[:-1]
    row_indices = np.split(np.argsort(group_indices, kind="stable"), boundaries)
    return dict(zip(numbering.keys, row_indices, strict=True))
