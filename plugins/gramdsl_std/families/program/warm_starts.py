"""This module finds programs to try: from other families' models, and from the data's word classes."""

import contextlib
from dataclasses import replace

from gramdsl.api import Dataset, InputError, Model, Work
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.evaluation.model_metrics import ModelMetrics
from gramdsl.evaluation.verdict.adequacy import Adequacy
from gramdsl_std.families.program.model import ProgramModel
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.seeds import convert_to_programs, is_writable
from gramdsl_std.families.program.word_classes import expand_classes, find_word_classes, merge_classes

GRAMMAR_FRACTION, CLASSES_FRACTION = 0.35, 0.7  # of the remaining budget
PROPOSALS_PER_ITERATION = 30  # they take about the time of one EM iteration


class WarmStarts:
    """Finds seed programs. The constructor compiles the kernels of the first seed family."""

    def __init__(self, options: ProgramOptions, data: Dataset) -> None:
        self._options = options
        self._data = data
        for family in options.seed_families[:1]:
            with contextlib.suppress(InputError):  # the family cannot take this data
                family.prepare(data)

    def find_seeds(self, models: list[Model], adequacy: Adequacy, work: Work) -> list[CheckedProgram]:
        """Return the programs to try, given other families' `models` of the data. Steps are not charged."""
        family_names = {family.name for family in self._options.seed_families}
        hypotheses = self._options.hypotheses
        seeds = [
            program
            for model in models
            if model.family.name in family_names
            for program in convert_to_programs(model, hypotheses.signature)
        ]
        if adequacy is not Adequacy.REGULAR_WITNESS:
            seeds += self._search_word_classes(models, work)
        return [seed for seed in seeds if is_writable(seed, hypotheses)]

    def fit_missing_family(self, work: Work) -> list[Model]:
        """Fit the first seed family, unless `work` already has a model of it. Return the new models."""
        fitted_names = {model.family.name for model in work.earlier}
        for family in self._options.seed_families[:1]:
            if family.name not in fitted_names:
                steps = work.steps and int(work.steps * GRAMMAR_FRACTION) // PROPOSALS_PER_ITERATION + 1
                with (
                    work.part(GRAMMAR_FRACTION, "grammar", steps=steps, counts_steps=False) as part,
                    contextlib.suppress(InputError),  # the sequences are too long for it
                ):
                    return [family.prepare(self._data)(part)]
        return []

    def _search_word_classes(self, models: list[Model], work: Work) -> list[CheckedProgram]:
        """Return programs found with word classes merged, unless one of `models` fits the data."""
        classes = find_word_classes(self._data)
        finite_state_models = (model for model in models if model.family.is_finite_state)
        if not classes or any(ModelMetrics(model, self._data).explains_data for model in finite_state_models):
            return []
        with (
            work.part(CLASSES_FRACTION, "classes", counts_steps=False, earlier=()) as part,
            contextlib.suppress(InputError),  # the search found no program
        ):
            model = replace(self._options, seeds=False).prepare(merge_classes(self._data, classes))(part)
            assert isinstance(model, ProgramModel)
            return [expand_classes(program, classes) for program in model.read_programs()]
        return []
