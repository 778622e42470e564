"""This package holds the built-in plugins. Each item is imported when a spec or a command first uses it."""

from gramdsl.extension.hooks import hookimpl
from gramdsl.extension.lazy_item import LazyItem


@hookimpl
def register_primitives() -> list[LazyItem]:
    return [
        LazyItem("strings", "gramdsl_std.primitives.strings.strings"),
        LazyItem("affixes", "gramdsl_std.primitives.affixes.affixes"),
        LazyItem("sets", "gramdsl_std.primitives.sets.sets"),
        LazyItem("logic", "gramdsl_std.primitives.logic.logic"),
        LazyItem("chance", "gramdsl_std.primitives.chance.random_choices"),
        LazyItem("integers", "gramdsl_std.primitives.integers.integers"),
        LazyItem("reals", "gramdsl_std.primitives.reals.reals"),
        LazyItem("lists", "gramdsl_std.primitives.lists.lists"),
        LazyItem("int_sets", "gramdsl_std.primitives.int_sets.int_sets"),
    ]


@hookimpl
def register_likelihoods() -> list[LazyItem]:
    return [
        LazyItem("tail_noise", "gramdsl_std.likelihoods.tail_noise.TailNoise"),
        LazyItem("edit_noise", "gramdsl_std.likelihoods.edit_noise.EditNoise"),
        LazyItem("noisy_labels", "gramdsl_std.likelihoods.noisy_labels.NoisyLabels"),
        LazyItem("size_principle", "gramdsl_std.likelihoods.size_principle.SizePrinciple"),
        LazyItem("gaussian_noise", "gramdsl_std.likelihoods.gaussian_noise.GaussianNoise"),
        LazyItem("prefix_noise", "gramdsl_std.likelihoods.prefix_noise.PrefixNoise"),
    ]


@hookimpl
def register_priors() -> list[LazyItem]:
    return [
        LazyItem("fixed", "gramdsl_std.priors.FixedWeights"),
        LazyItem("rational_rules", "gramdsl_std.priors.RationalRules"),
    ]


@hookimpl
def register_samplers() -> list[LazyItem]:
    return [
        LazyItem("metropolis", "gramdsl_std.samplers.tempering.Metropolis"),
        LazyItem("tempering", "gramdsl_std.samplers.tempering.Tempering"),
        LazyItem("enumerate", "gramdsl_std.samplers.enumeration.Enumerate"),
        LazyItem("scout", "gramdsl_std.samplers.scout.Scout"),
    ]


@hookimpl
def register_families() -> list[LazyItem]:
    return [
        LazyItem("program", "gramdsl_std.families.program.family.ProgramFamily"),
        LazyItem("hmm", "gramdsl_std.families.hmm.family.HmmFamily"),
        LazyItem("automaton", "gramdsl_std.families.automaton.family.AutomatonFamily"),
        LazyItem("ngram", "gramdsl_std.families.ngram.family.NgramFamily"),
        LazyItem("pcfg", "gramdsl_std.families.pcfg.family.PcfgFamily"),
    ]


@hookimpl
def register_readers() -> list[LazyItem]:
    return [
        LazyItem("table", "gramdsl_std.readers.table.Table"),
        LazyItem("audacity", "gramdsl_std.readers.audacity.Audacity"),
        LazyItem("raven", "gramdsl_std.readers.exports.Raven"),
        LazyItem("boris", "gramdsl_std.readers.exports.Boris"),
        LazyItem("crowsetta", "gramdsl_std.readers.exports.Crowsetta"),
        LazyItem("textgrid", "gramdsl_std.readers.textgrid.TextGrid"),
        LazyItem("elan", "gramdsl_std.readers.elan.Elan"),
        LazyItem("conllu", "gramdsl_std.readers.conllu.Conllu"),
        LazyItem("conll", "gramdsl_std.readers.conll.Conll"),
        LazyItem("abbadingo", "gramdsl_std.readers.abbadingo.Abbadingo"),
        LazyItem("fasta", "gramdsl_std.readers.fasta.Fasta"),
        LazyItem("trees", "gramdsl_std.readers.trees.Trees"),
        LazyItem("rows", "gramdsl_std.readers.rows.RowsReader"),
    ]


@hookimpl
def register_steps() -> list[LazyItem]:
    return [
        LazyItem("drop", "gramdsl_std.preparation.symbols.Drop"),
        LazyItem("keep", "gramdsl_std.preparation.symbols.Keep"),
        LazyItem("merge", "gramdsl_std.preparation.symbols.Merge"),
        LazyItem("rename", "gramdsl_std.preparation.symbols.Rename"),
        LazyItem("collapse", "gramdsl_std.preparation.symbols.Collapse"),
        LazyItem("split_at", "gramdsl_std.preparation.sequences.SplitAt"),
        LazyItem("strip", "gramdsl_std.preparation.sequences.Strip"),
        LazyItem("trim", "gramdsl_std.preparation.sequences.Trim"),
        LazyItem("length", "gramdsl_std.preparation.sequences.Length"),
        LazyItem("drop_copies", "gramdsl_std.preparation.sequences.DropCopies"),
        LazyItem("per", "gramdsl_std.preparation.sequences.Per"),
    ]


@hookimpl
def register_blocks() -> list[LazyItem]:
    return [
        LazyItem("grammar", "gramdsl_std.families.pcfg.blocks.GRAMMAR_BLOCK"),
        LazyItem("nltk", "gramdsl_std.families.pcfg.blocks.NLTK_BLOCK"),
        LazyItem("regex", "gramdsl_std.families.pcfg.blocks.REGEX_BLOCK"),
        LazyItem("hmm", "gramdsl_std.families.hmm.block.HMM"),
        LazyItem("automaton", "gramdsl_std.families.automaton.block.AUTOMATON"),
        LazyItem("dfa", "gramdsl_std.families.automaton.finite_blocks.DFA_BLOCK"),
        LazyItem("nfa", "gramdsl_std.families.automaton.finite_blocks.NFA_BLOCK"),
        LazyItem("transducer", "gramdsl_std.machines.transducer.TRANSDUCER"),
        LazyItem("pushdown", "gramdsl_std.machines.pushdown.PUSHDOWN"),
        LazyItem("bounded", "gramdsl_std.machines.turing.BOUNDED"),
        LazyItem("turing", "gramdsl_std.machines.turing.TURING"),
    ]


@hookimpl
def register_commands() -> list[LazyItem]:
    return [
        LazyItem("parse", "gramdsl_std.commands.parse.parse"),
        LazyItem("strings", "gramdsl_std.commands.strings.strings"),
        LazyItem("classify", "gramdsl_std.commands.classify.classify"),
        LazyItem("ambiguous", "gramdsl_std.commands.classify.ambiguous"),
        LazyItem("equivalent", "gramdsl_std.commands.languages.equivalent"),
        LazyItem("convert", "gramdsl_std.commands.convert.convert"),
        LazyItem("pump", "gramdsl_std.commands.languages.pump"),
        LazyItem("decode", "gramdsl_std.commands.decode.decode"),
    ]
