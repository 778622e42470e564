"""This module compares the lengths and repeats of real sequences with those sampled from each model."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.extension.cells import Cell
from gramdsl.extension.figures import Plot, Plots, Series
from gramdsl.extension.models import Model
from gramdsl.extension.sections import Section
from gramdsl.logs import suppress_logging
from gramdsl.storage.data_sample import DataHistograms, SequenceSample

DATA_LABEL = "the data"
PILOT_SAMPLE_COUNT = 10
MAX_SAMPLE_COUNT = 5000
MAX_SAMPLED_SYMBOLS = 100_000
MAX_BIN_COUNT = 40
MAX_REPEAT_LENGTH = 20
MAX_SYMBOL_PANELS = 5
MIN_REPEAT_RATE = 0.02  # for a symbol to get a panel
PLOTTED_QUANTILE = 0.995  # of the data, which the x axis must cover

type HistogramsBySource = Mapping[str, DataHistograms]  # by `DATA_LABEL` or model name


def build_simulation_sections(models: Mapping[str, Model], sample: SequenceSample) -> Iterator[Section]:
    """Yield the sections that compare sequences from each of `models` with the data of `sample`."""
    alphabet = sample.data.alphabet
    sources = {DATA_LABEL: sample.histograms}
    for name, model in models.items():
        try:
            sources[name] = DataHistograms.from_dataset(
                Dataset.of(_sample_sequences(model)).extend_alphabet(alphabet)
            )
        except InputError as error:
            yield Section(f"No sequences from {name}", note=f"It could not be simulated: {error.message}.")

    header = ["source", "sequences", "mean length", "median", "longest", "repeat rate"]
    rows = [[name, *_compute_statistics(histograms)] for name, histograms in sources.items()]
    note = "Bars are the data; lines are sequences sampled from each model."
    note += " The repeat rate is the fraction of tokens that are the same as the one before."
    yield Section("Lengths", table=[header, *rows], figure=_plot_lengths(sources), note=note)

    panels = [_plot_repeats(sources, None, "any symbol")]
    if len(alphabet) > 1:
        for symbol in _select_repeated_symbols(sample.histograms):
            panels.append(_plot_repeats(sources, symbol, alphabet[symbol]))
    note = "How many times a symbol comes in a row, for all symbols and for those that repeat most."
    yield Section("Repeats", figure=Plots(panels), note=note)


def _sample_sequences(model: Model) -> list[tuple[str, ...]]:
    """Sample about `MAX_SAMPLED_SYMBOLS` symbols from `model`. A pilot sample gives their mean length."""
    generator = np.random.default_rng(0)
    with suppress_logging():
        sequences = model.sample(PILOT_SAMPLE_COUNT, generator)
        symbol_count = sum(map(len, sequences))
        target_count = min(MAX_SAMPLE_COUNT, MAX_SAMPLED_SYMBOLS * len(sequences) // (symbol_count + 1))
        if target_count <= len(sequences):
            return sequences
        return sequences + model.sample(target_count - len(sequences), generator)


def _compute_length_quantile(histograms: DataHistograms, fraction: float) -> int:
    lengths, counts = histograms.lengths.T
    return int(lengths[np.searchsorted(counts.cumsum(), fraction * counts.sum())])


def _count_self_transitions(histograms: DataHistograms) -> np.ndarray:
    """Count how often each symbol in `histograms` follows itself."""
    symbols, lengths, counts = histograms.repeats.T
    return np.bincount(symbols, (lengths - 1.0) * counts, len(histograms.symbols))


def _select_repeated_symbols(histograms: DataHistograms) -> list[int]:
    """Return the indices of the symbols in `histograms` that follow themselves most often."""
    counts = _count_self_transitions(histograms)
    order = np.argsort(-counts, kind="stable")
    is_repeated = counts > MIN_REPEAT_RATE * histograms.symbols
    return [int(symbol) for symbol in order[is_repeated[order]][:MAX_SYMBOL_PANELS]]


def _compute_statistics(histograms: DataHistograms) -> list[Cell]:
    """Return the sequence count, the mean, median and maximum length, and the repeat rate of `histograms`."""
    sequence_count = histograms.sequence_count
    token_count = float(histograms.symbols.sum())
    return [
        sequence_count,
        token_count / sequence_count,
        _compute_length_quantile(histograms, 0.5),
        _compute_length_quantile(histograms, 1),
        float(_count_self_transitions(histograms).sum()) / max(token_count, 1),
    ]


def _create_series(source_name: str, x: np.ndarray, y: np.ndarray) -> Series:
    return Series(source_name, x, y, "bars" if source_name == DATA_LABEL else "curve")


def _plot_lengths(sources: HistogramsBySource) -> Plot:
    """Plot the distribution of sequence lengths in each of `sources`."""
    end = _compute_length_quantile(sources[DATA_LABEL], PLOTTED_QUANTILE) * 6 // 5 + 3  # with a margin
    bin_width = math.ceil(end / MAX_BIN_COUNT)
    has_empty_sequences = _compute_length_quantile(sources[DATA_LABEL], 0) == 0
    start = 0 if bin_width == 1 or has_empty_sequences else 1  # an unused length 0 would lower a wide bin
    edges = np.arange(start, end + bin_width, bin_width) - 0.5
    series = []
    for name, histograms in sources.items():
        lengths, counts = histograms.lengths.T
        fractions, _ = np.histogram(lengths, edges, weights=counts / counts.sum())
        series.append(_create_series(name, edges[:-1] + bin_width / 2, fractions))
    x_label = f"length, in bins of {bin_width:,}" if bin_width > 1 else "length"
    return Plot(x_label, "fraction of sequences", series)


def _count_repeats(histograms: DataHistograms, symbol: int | None) -> np.ndarray:
    """Count the repeats of `symbol`, or of any if None, for lengths 1 to `MAX_REPEAT_LENGTH` and above."""
    if symbol is None:
        rows = histograms.repeats
        token_count = histograms.symbols.sum()
    else:
        rows = histograms.repeats[histograms.repeats[:, 0] == symbol]
        token_count = histograms.symbols[symbol]
    _, lengths, counts = rows.T
    bins = np.minimum(lengths, MAX_REPEAT_LENGTH + 1)
    totals = np.bincount(bins, counts, MAX_REPEAT_LENGTH + 2).astype(float)
    totals[1] = token_count - lengths @ counts
    return totals[1:]


def _plot_repeats(sources: HistogramsBySource, symbol: int | None, title: str) -> Plot:
    """Plot the distribution of the repeat lengths of `symbol`, or of any if None, in each of `sources`."""
    counts_by_source = {name: _count_repeats(histograms, symbol) for name, histograms in sources.items()}
    data_counts = counts_by_source[DATA_LABEL]
    quantile_index = np.searchsorted(data_counts.cumsum(), PLOTTED_QUANTILE * data_counts.sum())
    end = min(int(quantile_index) + 3, MAX_REPEAT_LENGTH)  # with a margin
    series = [
        _create_series(name, np.arange(end) + 1, counts[:end] / counts.sum())
        for name, counts in counts_by_source.items()
        if counts.any()
    ]
    return Plot("times in a row", "fraction of repeats", series, title)
