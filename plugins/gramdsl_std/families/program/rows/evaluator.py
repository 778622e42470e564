"""This module runs given programs on the rows of a table, from Python."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import numpy as np

from gramdsl.api import Machine, Program, RowLikelihood, Scorer
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.prior_tables import CompiledGrammar, compile_grammar
from gramdsl.data.row_table import RowTable
from gramdsl.runtime.adapters import validate_outcome_probabilities
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.rows.encoding import EncodedTable
from gramdsl_std.families.program.rows.layout import TableLayout


class RowEvaluator:
    """A machine and a scorer for one encoded table. `grammars` is keyed by factor count."""

    def __init__(
        self, options: ProgramOptions, grammars: Mapping[int, CompiledGrammar], table: EncodedTable
    ) -> None:
        self.likelihood = cast(RowLikelihood, options.likelihood)
        self.table = table
        self.signature = options.hypotheses.signature
        self.machine = table.rows.create_machine(options.limits, table.rows.symbols)
        self._bytecodes = {
            factor_count: grammar.create_bytecode(self.machine.arena, True)
            for factor_count, grammar in grammars.items()
        }

    @classmethod
    def from_data(
        cls,
        options: ProgramOptions,
        layout: TableLayout,
        grammars: Mapping[int, Grammar],
        data: RowTable,
        reads_outputs: bool,
    ) -> RowEvaluator:
        """Encode `data` and compile `grammars`. Unless `reads_outputs`, `data` needs no output column."""
        likelihood = cast(RowLikelihood, options.likelihood) if reads_outputs else None
        table = layout.encode_table(data, next(iter(grammars.values())), likelihood)
        compiled = {
            count: compile_grammar(grammar, options.limits.nodes) for count, grammar in grammars.items()
        }
        return cls(options, compiled, table)

    def load_program(self, factor_count: int, nodes: np.ndarray) -> Machine:
        """Load the derivation `nodes`, which has `factor_count` factors, and return the machine."""
        validate_outcome_probabilities(self.machine.arena)
        bytecode = self._bytecodes[factor_count]
        bytecode.assemble(Program(nodes=nodes, size=len(nodes)))
        self.machine.load(bytecode)
        return self.machine

    @cached_property
    def scorer(self) -> Scorer:
        return self.likelihood.scorer(self.table.rows, self.signature)
