"""A likelihood, a sampler and a family, each as small as it can be."""

from gramdsl.api import Family, Likelihood, Sampler, hookimpl
from gramdsl_inference.independence import Independence
from gramdsl_inference.outliers import Outliers
from gramdsl_inference.unigram import Unigram


@hookimpl
def register_likelihoods() -> list[type[Likelihood]]:
    return [Outliers]


@hookimpl
def register_samplers() -> list[type[Sampler]]:
    return [Independence]


@hookimpl
def register_families() -> list[type[Family]]:
    return [Unigram]
