"""Fixtures for report tests: a minimal family, and labels that are special in some output format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gramdsl import api
from support import create_plugin

LABELS = [
    "<C-v>",
    '"',
    "=1+1",
    "$x^2$",
    "&amp;",
    "\\N",
    "</svg><img>",
    "50%",
    "#_~{",
    "[a]",
    "-ed",
    "@x",
    "007",
]


@dataclass(frozen=True)
class Coin(api.Family):
    """Each symbol and the end are equally probable. It uses only the plugin API of release 0.1.0."""

    name = "coin"

    def prepare(self, data):
        return lambda work: CoinModel(self, data.alphabet)

    @classmethod
    def load(cls, saved, registry):
        return CoinModel(cls(), tuple(saved["alphabet"]))


@dataclass
class CoinModel(api.Model):
    family: Coin
    alphabet: tuple

    def log_probabilities(self, data):
        return -(data.lengths + 1) * np.log(len(self.alphabet) + 1)

    def sample(self, count, generator):
        lengths = generator.geometric(1 / (len(self.alphabet) + 1), count) - 1
        return [tuple(generator.choice(self.alphabet, length).tolist()) for length in lengths]

    def summary(self):
        return {"log_likelihood": -1.0}

    def describe(self):
        return [api.Section("Sides", "heads & tails", [["side", "probability"], ["heads", "-0.5"]])]

    def save(self):
        return {"alphabet": self.alphabet}


def create_report(gramdsl, *sections, data="ab\nab\naab\n", write=None):
    """Fit `Coin` in `run`, and report it with `sections`. Return a command runner that has the plugin."""
    report_section = api.ReportSection("mine", write or (lambda model, data: sections))
    test_plugin = create_plugin(families=[Coin], report_sections=[report_section])
    Path("data.txt").write_text(data)
    Path("a.gram").write_text('data d = "data.txt"  model m = coin')

    def run_command(*arguments):
        return gramdsl(*arguments, plugins={"mine": test_plugin})

    assert run_command("run", "a.gram", "--no-counts", "--out", "run", "--json").json
    result = run_command("report", "run")
    assert result.status == 0, result.err
    return run_command


def create_figure_sections(labels):
    """Create a section of each kind, with `labels` in every text field."""
    size = len(labels)
    generator = np.random.default_rng(0)
    series = [api.Series(label, [1, 2], [index, 1]) for index, label in enumerate(labels)]
    tree = api.Tree(labels[0], tuple(map(api.Tree, labels)))
    return [
        api.Section("table", table=[["label", "value"], *([label, -1234.5] for label in labels)]),
        api.Section(" ".join(labels), " ".join(labels), note=" ".join(labels)),
        api.Section("plot", figure=api.Plot(labels[0], labels[1], series, labels[2])),
        api.Section(
            "matrix", figure=api.Matrix("r", "c", labels, labels, generator.dirichlet([1] * size, size))
        ),
        api.Section("trees", figure=api.Trees([(labels[0], tree)])),
        api.Section("machine", figure=generate_state_diagram(labels, labels, generator)),
    ]


def generate_state_diagram(states, symbols, generator):
    """Generate a cycle through `states`, with two more arcs from each state to random targets."""
    size = len(states)
    arcs = []
    rows = generator.dirichlet([2, 1, 1, 0.3], size)
    for source, row in enumerate(rows.tolist()):
        targets = [(source + 1) % size, *generator.integers(size, size=2).tolist()]
        labels = [symbols[(source + step) % len(symbols)] for step in range(3)]
        arcs += map(api.Arc, [source] * 3, targets, row, labels, strict=False)
    return api.StateDiagram(states, arcs, rows[:, 3], generator.uniform(1, 9, size))
