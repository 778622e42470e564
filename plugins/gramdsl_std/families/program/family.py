"""This module defines the program family, which fits, parses and loads program models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, override

from gramdsl.algorithms.artificiality import estimate_artificiality
from gramdsl.api import InputError, Model, Reader, Registry, RowLikelihood, Source, Work
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.programs import CheckedProgram, find_new_symbols
from gramdsl.compiler.spec import check_spec
from gramdsl.data.row_table import InputData, RowTable, require_sequences, require_table
from gramdsl.wording import format_command
from gramdsl_std.families.program.assessment import ProgramAssessor
from gramdsl_std.families.program.ensemble import Ensemble
from gramdsl_std.families.program.model import ProgramModel
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.rows.fitting import RowFitter, create_function_model
from gramdsl_std.families.program.rows.layout import TableLayout
from gramdsl_std.families.program.rows.model import FunctionModel
from gramdsl_std.readers.rows import RowsReader

# A program is most likely to win on an artificial language, so such data gets more time.
MIN_TIME_WEIGHT = 0.2
ARTIFICIALITY_TIME_WEIGHT = 3


@dataclass(frozen=True)
class ProgramFamily(ProgramOptions):
    """Programs, drawn from a grammar of hypotheses."""

    @override
    def reader(self) -> Reader | None:
        return RowsReader() if isinstance(self.likelihood, RowLikelihood) else None

    @override
    def check(self, data: InputData) -> None:
        if isinstance(self.likelihood, RowLikelihood):
            table = require_table(data)
            layout = TableLayout.infer(self.hypotheses, self.likelihood, table)
            layout.encode_table(table, layout.build_grammar(self.hypotheses, 1), self.likelihood)
        else:
            Grammar.from_hypotheses(self.hypotheses, require_sequences(data).alphabet, 1)

    @override
    def appetite(self, data: InputData) -> float:
        artificiality = data.repeated_fraction if isinstance(data, RowTable) else estimate_artificiality(data)
        return MIN_TIME_WEIGHT + ARTIFICIALITY_TIME_WEIGHT * artificiality**2

    @override
    def prepare(self, data: InputData) -> Callable[[Work], Model]:
        from gramdsl_std.families.program.fitting import SequenceFitter  # slow to import

        if self.reader():
            return RowFitter(self, require_table(data)).fit
        return SequenceFitter(self, require_sequences(data)).fit

    @override
    def parse_model(self, source: Source, alphabet: tuple[str, ...] | None, data: InputData | None) -> Model:
        program = CheckedProgram.from_source(source, self.hypotheses)
        if self.reader():
            if data is None:
                raise InputError("this program needs inputs", hint=t"try {format_command('score')}")
            return create_function_model(self, program, require_table(data))
        data = require_sequences(data) if data else None
        base_alphabet = alphabet or (data.alphabet if data else ())
        alphabet = (
            *base_alphabet,
            *find_new_symbols(program.bodies, base_alphabet, reject_new=bool(alphabet)),
        )
        if data is None:
            return ProgramModel(self, alphabet, [{"text": program.text}], {})
        assessor = ProgramAssessor(self, alphabet, data)
        summary = assessor.summarize_program(program, assessor.compute_log_prior(program))
        return ProgramModel(self, alphabet, [summary], {})

    @classmethod
    @override
    def load(cls, saved: dict[str, Any], registry: Registry) -> Model:
        (family,) = check_spec(Source("the stored model", saved["spec"]), registry).models.values()
        assert isinstance(family, cls)
        ensemble = Ensemble.load(saved["posterior"]) if saved["posterior"] else None
        programs, search_summary, history = saved["programs"], saved["search"], saved["history"]
        if ensemble and family.reader():
            layout = TableLayout.load(saved["layout"], family.hypotheses)
            return FunctionModel(family, layout, ensemble, programs, search_summary, history)
        model = ProgramModel(
            family,
            tuple(saved["alphabet"]),
            programs,
            search_summary,
            history,
            ensemble,
            saved["weighs_unseen_symbols"],
        )
        find_new_symbols(model.best_program.bodies, model.alphabet, reject_new=True)
        return model
