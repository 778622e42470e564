"""How well the models so far explain the data, so that a search for a richer one may end sooner."""

from collections.abc import Sequence
from enum import Enum, auto

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.model_metrics import ModelMetrics
from gramdsl.evaluation.verdict.candidates import build_candidates
from gramdsl.evaluation.verdict.conditional import ConditionalModel
from gramdsl.evaluation.verdict.decision import validate_data
from gramdsl.evaluation.verdict.evidence import InsufficientEvidenceError
from gramdsl.evaluation.verdict.regular import find_regular_witness
from gramdsl.evaluation.verdict.sublanguages import split_sublanguages
from gramdsl.extension.models import Model
from gramdsl.fitting.result import FitResult


class Adequacy(Enum):
    """The strongest test that some model of the data passes."""

    NONE = auto()
    FITS = auto()  # it reproduces the frequencies of whole sequences
    REGULAR_WITNESS = auto()  # its automaton passes every test of the verdict `regular`


def assess_adequacy(data: Dataset, models: Sequence[Model]) -> Adequacy:
    """Return how well the best of `models` explains `data`."""
    if models and _has_regular_witness(data, models):
        return Adequacy.REGULAR_WITNESS
    if any(ModelMetrics(model, data).explains_data for model in models):
        return Adequacy.FITS
    return Adequacy.NONE


def _has_regular_witness(data: Dataset, models: Sequence[Model]) -> bool:
    try:
        validate_data(data)
        sublanguages = split_sublanguages(data)
        fits = [FitResult(model.family.name, model, 0, model.summary()) for model in models]
        conditional_models = [ConditionalModel(fit, sublanguages) for fit in fits]
        for sublanguage in sublanguages:
            find_regular_witness(sublanguage, build_candidates(sublanguage, conditional_models))
    except InsufficientEvidenceError:
        return False
    return True
