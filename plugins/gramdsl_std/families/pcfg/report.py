"""The report sections of a grammar."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from gramdsl.api import Cell, Dataset, Plot, Section, Series, Trees, format_sequence
from gramdsl.extension.fit_summary import annotate_title, describe_em_outcome
from gramdsl.formalisms.grammars.parsing import find_best_parses
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.notation.writing import DISPLAY_DIGITS, format_rule_side, truncate_block

MAX_DISPLAYED_TREES = 3
PREFERRED_MAX_LENGTH = 10
MAX_PARSED_LENGTH = 40  # applies to the two shortest lengths in the data


def generate_sections(grammar: Pcfg, metrics: dict[str, Any], data: Dataset | None) -> Iterator[Section]:
    """Yield the rules of `grammar`, parse trees of `data` if there is any, and the restarts."""
    rows: list[list[Cell]] = [
        [head, format_rule_side(body, grammar.alphabet), probability]
        for head, row in grammar.build_table().items()
        for body, probability in sorted(row.items(), key=lambda rule: -rule[1])
    ]
    note = f"The start is {grammar.rules.names[0]}. {describe_em_outcome(metrics)}."
    if metrics["uncovered"]:
        note += f" Sequences that the grammar cannot derive: {metrics['uncovered']:,}."
    yield Section(
        annotate_title("Rules", metrics),
        truncate_block(grammar.format_block("Learned", DISPLAY_DIGITS)),
        [["nonterminal", "rewrites as", "probability"], *rows],
        note=note,
    )
    if data:
        yield _build_parse_section(grammar, data.extend_alphabet(grammar.alphabet))
    if len(metrics["restarts"]) > 1:
        yield _build_restart_section(metrics["restarts"])


def _build_parse_section(grammar: Pcfg, data: Dataset) -> Section:
    """Parse the most frequent sequence of each short length in `data`, and display a few of the trees."""
    row_by_length = {int(data.lengths[row]): row for row in np.argsort(data.counts, kind="stable")}
    trees = []
    for rank, length in enumerate(sorted(row_by_length)):
        if length > (MAX_PARSED_LENGTH if rank < 2 else PREFERRED_MAX_LENGTH):
            break
        subset = data.replace_counts(np.bincount([row_by_length[length]], minlength=len(data.counts)))
        for parse in find_best_parses(grammar, subset)[0]:
            text = format_sequence(subset.sequence(0), subset.alphabet)
            trees.append((f"{text}  (log probability {parse.log_probability:z,.1f})", parse.tree))
    if not trees:
        return Section(
            "Parse trees", note="No sequence that it derives is short enough; try `gramdsl parse`."
        )
    indices = np.unique(np.linspace(len(trees) // 4, len(trees) - 1, MAX_DISPLAYED_TREES).round().astype(int))
    note = "The most probable parse of the most frequent sequence of a few lengths."
    return Section("Parse trees", figure=Trees([trees[index] for index in indices]), note=note)


def _build_restart_section(restarts: list[dict[str, Any]]) -> Section:
    """Plot the description lengths of `restarts` by rule count, or else by index."""
    x_label = "rules" if "rules" in restarts[0] else "restart"
    points_by_origin = defaultdict(list)
    for index, restart in enumerate(restarts, 1):
        points_by_origin[restart["start"]].append(
            (restart.get("rules", index), restart["description_length"])
        )
    series = []
    for origin, points in points_by_origin.items():
        x_values, y_values = np.array(points, float).T
        series.append(Series(origin, x_values, y_values, "points"))
    plot = Plot(x_label, "description length", series, x_scale="log" if x_label == "rules" else "linear")
    return Section(
        "Restarts",
        figure=plot,
        note="The description length from each start, in nats, on the sequences that the search used.",
    )
