"""This package checks that a plugin satisfies its contracts. See docs/testing-plugins.md."""

from gramdsl.conformance.common import ConformanceError
from gramdsl.conformance.data import check_reader, check_step
from gramdsl.conformance.families import check_family
from gramdsl.conformance.plugins import check_plugin
from gramdsl.conformance.primitive_calls import outcomes
from gramdsl.conformance.primitives import check_primitives
from gramdsl.conformance.samplers import check_sampler
from gramdsl.conformance.scoring import check_likelihood, check_prior

__all__ = [
    "ConformanceError",
    "check_family",
    "check_likelihood",
    "check_plugin",
    "check_primitives",
    "check_prior",
    "check_reader",
    "check_sampler",
    "check_step",
    "outcomes",
]
