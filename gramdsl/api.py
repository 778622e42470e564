"""The plugin API: all that a plugin imports. docs/plugins.md teaches it."""

import importlib
from typing import TYPE_CHECKING

from gramdsl.algorithms.cancellation import (
    CancelledError,
    cancel_after_grace,
    cancel_when,
    raise_if_cancelled,
)
from gramdsl.data.contracts import Reader, Step
from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import RowTable
from gramdsl.errors import InputError, Source, Span
from gramdsl.execution.checkpoint_state import CheckpointState
from gramdsl.execution.work import State, Task, Work
from gramdsl.extension.capabilities import (
    Classifies,
    ConvertsToAutomaton,
    ConvertsToGrammar,
    Decodes,
    Decoding,
    HasLengthTotals,
)
from gramdsl.extension.cells import Cell, format_sequence
from gramdsl.extension.contracts import BlockType, ReportSection
from gramdsl.extension.draws import Chain, Draws
from gramdsl.extension.figures import Arc, Matrix, Plot, Plots, Series, StateDiagram, Tree, Trees
from gramdsl.extension.hooks import hookimpl
from gramdsl.extension.language import Language
from gramdsl.extension.models import Family, Model, ScoreBounds, Written
from gramdsl.extension.program_search import Likelihood, Prior, RowLikelihood, Sampler, Scorer
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.extension.status import FitStatus
from gramdsl.extension.structure import Structure
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.native.intrinsics import from_word, slice_array, to_word
from gramdsl.native.kernels import compile_kernel, entry, kernel
from gramdsl.native.lanes import (
    LANES,
    Lanes,
    larger,
    load_lanes,
    log_add,
    smaller,
    spread,
    store_lanes,
    sum_lanes,
)
from gramdsl.native.structs import I32, U16, Array, Record, Struct
from gramdsl.options import Options, option
from gramdsl.runtime.arena import Arena, Boxed, PathFailedError, mix, size_of, start_of
from gramdsl.runtime.integer_collections import IntSet, List, finish_integers, push_integer
from gramdsl.runtime.limits import Limits
from gramdsl.runtime.machine import Machine
from gramdsl.runtime.posterior import Posterior
from gramdsl.runtime.primitives import PrimitiveSet, Promises
from gramdsl.runtime.randomness import Random
from gramdsl.runtime.rows import Rows, RowScorer
from gramdsl.runtime.signature import Signature
from gramdsl.runtime.string_set import Set
from gramdsl.runtime.tables import Node, Program, Tables
from gramdsl.runtime.values import BOOL, CHAR, INT, STR, Char, Prob, Str, ValueType, string_since

if TYPE_CHECKING:
    from gramdsl.algorithms.estimation.criteria import compute_criteria
    from gramdsl.algorithms.estimation.em import EmLoop
    from gramdsl.algorithms.estimation.estimator import EmEstimator
    from gramdsl.algorithms.estimation.loading import load_counts, load_indices, load_probabilities
    from gramdsl.algorithms.estimation.probability_table import ExpectationStep, ProbabilityTable
    from gramdsl.algorithms.estimation.result import EmResult
    from gramdsl.algorithms.estimation.rule_sampling import validate_sample_size
    from gramdsl.algorithms.estimation.smoothing import (
        BackgroundDistribution,
        estimate_escape_probabilities,
        estimate_escape_probability,
        interpolate_probabilities,
    )
    from gramdsl.algorithms.estimation.subsampling import draw_subsample
    from gramdsl.algorithms.search.driver import StructureSearch
    from gramdsl.algorithms.search.problem import RestartGroup, SearchProblem
    from gramdsl.algorithms.search.state import SearchState, is_near_score
    from gramdsl.algorithms.search.trials import RANDOM_ORIGIN, Trial
    from gramdsl.cli.options import add_model_arguments, add_reading_options
    from gramdsl.compiler.hypotheses import Hypotheses
    from gramdsl.data.folds import draw_holdout_counts
    from gramdsl.data.reading_options import ReadingOptions
    from gramdsl.extension.fit_summary import annotate_title, build_metrics_table, determine_status
    from gramdsl.formalisms.automata.scoring import score_automaton
    from gramdsl.formalisms.grammars.parsing import find_best_parses
    from gramdsl.formalisms.sampling import sample_automaton, sample_grammar
    from gramdsl.interface.selected_model import SelectedModel
    from gramdsl.interface.selection import load_selected_model
    from gramdsl.report.pictures import save_trees
    from gramdsl.report.terminal import print_sections
    from gramdsl.storage.json_format import format_json

# The reference page shows the comment of each name that has no docstring.
__all__ = [
    "BOOL",  # The `ValueType` of `Bool`, as it appears in a `Signature`.
    "CHAR",  # The `ValueType` of `Char`, as it appears in a `Signature`.
    "I32",  # The annotation of a 32-bit integer field or array element of a `Struct`.
    "INT",  # The `ValueType` of `Int`, as it appears in a `Signature`.
    "LANES",  # The number of floats in the narrowest `Lanes`. Every width is a multiple of it.
    "RANDOM_ORIGIN",  # The `Trial.origin` of a random restart.
    "STR",  # The `ValueType` of `Str`, as it appears in a `Signature`.
    "U16",  # The annotation of an unsigned 16-bit field or array element of a `Struct`.
    "Arc",
    "Arena",
    "Array",
    "Automaton",
    "BackgroundDistribution",
    "BlockType",
    "Boxed",
    "CancelledError",
    "Cell",  # A value in the table of a `Section`.
    "Chain",
    "Char",  # The annotation of a primitive's symbol, which is an index into the alphabet.
    "CheckpointState",
    "Classifies",
    "ConvertsToAutomaton",
    "ConvertsToGrammar",
    "Dataset",
    "Decodes",
    "Decoding",
    "Draws",
    "EmEstimator",
    "EmLoop",
    "EmResult",
    "ExpectationStep",
    "Family",
    "FitStatus",
    "HasLengthTotals",
    "Hypotheses",
    "InputError",
    "IntSet",
    "Lanes",
    "Language",
    "Likelihood",
    "Limits",
    "List",
    "Machine",
    "Matrix",
    "Model",
    "Node",
    "Options",
    "PathFailedError",
    "Pcfg",
    "Plot",
    "Plots",
    "Posterior",
    "PrimitiveSet",
    "Prior",
    "Prob",  # The annotation of a primitive's probability.
    "ProbabilityTable",
    "Program",
    "Promises",
    "Random",
    "Reader",
    "ReadingOptions",
    "Record",
    "Registry",
    "ReportSection",
    "RestartGroup",
    "RowLikelihood",
    "RowScorer",
    "RowTable",
    "Rows",
    "Sampler",
    "ScoreBounds",
    "Scorer",
    "SearchProblem",
    "SearchState",
    "Section",
    "SelectedModel",
    "Series",
    "Set",
    "Signature",
    "Source",
    "Span",
    "State",  # The state of a sampler or `Task`. It holds no addresses, so it can be stored or sent.
    "StateDiagram",
    "Step",
    "Str",
    "Struct",
    "Structure",
    "StructureSearch",
    "Tables",
    "Task",
    "Tree",
    "Trees",
    "Trial",
    "ValueType",
    "Work",
    "Written",
    "add_model_arguments",  # Decorates a command, which receives `registry`, `path`, `name` and `as_json`.
    "add_reading_options",
    "annotate_title",
    "build_metrics_table",
    "cancel_after_grace",
    "cancel_when",
    "compile_kernel",
    "compute_criteria",
    "determine_status",
    "draw_holdout_counts",
    "draw_subsample",
    "entry",
    "estimate_escape_probabilities",
    "estimate_escape_probability",
    "find_best_parses",
    "finish_integers",
    "format_json",
    "format_sequence",
    "from_word",
    "hookimpl",  # The decorator that marks a plugin's hooks, such as `register_families`.
    "interpolate_probabilities",
    "is_near_score",
    "kernel",
    "larger",
    "load_counts",
    "load_indices",
    "load_lanes",
    "load_probabilities",
    "load_selected_model",
    "log_add",
    "mix",
    "option",
    "print_sections",
    "push_integer",
    "raise_if_cancelled",
    "sample_automaton",
    "sample_grammar",
    "save_trees",
    "score_automaton",
    "size_of",
    "slice_array",
    "smaller",
    "spread",
    "start_of",
    "store_lanes",
    "string_since",
    "sum_lanes",
    "to_word",
    "validate_sample_size",
]

# Every command imports every plugin, so these are imported on first use.
_DEFERRED_MODULES = {
    "compute_criteria": "gramdsl.algorithms.estimation.criteria",
    "EmLoop": "gramdsl.algorithms.estimation.em",
    "EmEstimator": "gramdsl.algorithms.estimation.estimator",
    "load_counts": "gramdsl.algorithms.estimation.loading",
    "load_indices": "gramdsl.algorithms.estimation.loading",
    "load_probabilities": "gramdsl.algorithms.estimation.loading",
    "ExpectationStep": "gramdsl.algorithms.estimation.probability_table",
    "ProbabilityTable": "gramdsl.algorithms.estimation.probability_table",
    "EmResult": "gramdsl.algorithms.estimation.result",
    "validate_sample_size": "gramdsl.algorithms.estimation.rule_sampling",
    "BackgroundDistribution": "gramdsl.algorithms.estimation.smoothing",
    "estimate_escape_probabilities": "gramdsl.algorithms.estimation.smoothing",
    "estimate_escape_probability": "gramdsl.algorithms.estimation.smoothing",
    "interpolate_probabilities": "gramdsl.algorithms.estimation.smoothing",
    "draw_subsample": "gramdsl.algorithms.estimation.subsampling",
    "StructureSearch": "gramdsl.algorithms.search.driver",
    "RestartGroup": "gramdsl.algorithms.search.problem",
    "SearchProblem": "gramdsl.algorithms.search.problem",
    "SearchState": "gramdsl.algorithms.search.state",
    "is_near_score": "gramdsl.algorithms.search.state",
    "RANDOM_ORIGIN": "gramdsl.algorithms.search.trials",
    "Trial": "gramdsl.algorithms.search.trials",
    "add_model_arguments": "gramdsl.cli.options",
    "add_reading_options": "gramdsl.cli.options",
    "Hypotheses": "gramdsl.compiler.hypotheses",
    "draw_holdout_counts": "gramdsl.data.folds",
    "ReadingOptions": "gramdsl.data.reading_options",
    "annotate_title": "gramdsl.extension.fit_summary",
    "build_metrics_table": "gramdsl.extension.fit_summary",
    "determine_status": "gramdsl.extension.fit_summary",
    "score_automaton": "gramdsl.formalisms.automata.scoring",
    "find_best_parses": "gramdsl.formalisms.grammars.parsing",
    "sample_automaton": "gramdsl.formalisms.sampling",
    "sample_grammar": "gramdsl.formalisms.sampling",
    "SelectedModel": "gramdsl.interface.selected_model",
    "load_selected_model": "gramdsl.interface.selection",
    "save_trees": "gramdsl.report.pictures",
    "print_sections": "gramdsl.report.terminal",
    "format_json": "gramdsl.storage.json_format",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        """Import and return the deferred object `name`."""
        if name not in _DEFERRED_MODULES:
            raise AttributeError(f"module 'gramdsl.api' has no attribute {name!r}")
        return getattr(importlib.import_module(_DEFERRED_MODULES[name]), name)
