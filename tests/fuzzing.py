"""Fuzzing targets. Each may reject its input with an `InputError`, and must raise no other exception.

tests/test_fuzzing.py runs each briefly. For a long run, which is coverage-guided if the target takes text:

    uv run --group dev --with atheris python tests/fuzzing.py TARGET SECONDS
"""

import contextlib
import faulthandler
import functools
import io
import itertools
import json
import logging
import os
import re
import shutil
import sys
import tempfile
import time
import zipfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from random import Random

os.environ["GRAMDSL_CHECK_BOUNDS"] = "1"

import numpy as np
import xlsxwriter

import gramdsl
from formats import EVENTS, FORMATS, OTHER_FORMAT_TEXTS
from gramdsl.api import InputError, Reader, Registry, Source, Work
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.compiler.spec import check_spec
from gramdsl.data.files import AutoReader, read_files
from gramdsl.data.row_table import RowTable
from gramdsl.execution.serialization import pack_archive, unpack_archive
from gramdsl.storage.stored_run import StoredRun
from support import EXAMPLES, ROOT, STORED, create_family

REGISTRY = Registry()
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
STORED_MODEL_DIRECTORIES = sorted(STORED.glob("*/run/**/models"))
TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
EDGE_CASE_TOKENS = [
    "",
    "0",
    "-1",
    "1e308",
    "1e-999",
    "9" * 30,
    "nan",
    '""',
    "ε",
    "\0",
    "²",
    "\n",
    "\t",
    *"\"'(){}[],;|.\\",
]
EDGE_CASE_JSON_VALUES = [
    None,
    True,
    -1,
    0,
    2,
    10**6,
    2**63,
    0.5,
    -0.5,
    1e308,
    "",
    "a",
    [],
    {},
    [[]],
    [0],
    [None],
]
EDGE_CASE_NUMBERS = [-1, 0, 1, 2, 3, 99, 30_000, 2**31 - 1, 2**62, 1e308, np.nan, -np.inf]
USE_ALL_PRIMITIVES = "use strings, affixes, sets, logic, chance, integers, reals, lists, int_sets\n"


def mutate_text(text, other_texts, random):
    """Delete, repeat or replace a few tokens or lines of `text`. New tokens may come from `other_texts`."""
    parts = text.splitlines(True) if random.random() < 0.2 else TOKEN.findall(text)
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(parts))
        stop = start + random.choice([0, 1, 1, 1, 3])
        other_tokens = TOKEN.findall(random.choice(other_texts))
        replacements = (
            [random.choice(EDGE_CASE_TOKENS)],
            random.choices(parts or EDGE_CASE_TOKENS),
            random.choices(other_tokens or EDGE_CASE_TOKENS),
            parts[start:stop] * 2,
        )
        parts[start:stop] = random.choice(replacements)
    return "".join(parts)


def fuzz_spec(text):
    """Check the spec `text`, and read its inline data."""
    for source in check_spec(
        Source(str(Path(TEMPORARY_DIRECTORY.name, "a.gram")), text), REGISTRY
    ).datasets.values():
        if isinstance(source.file, Source):
            source.read()


@functools.cache
def _get_hypotheses():
    rules = 'hypotheses H(x: Str, r: Row) -> Str { Str -> "" } model m = program(H, likelihood: prefix_noise)'
    return create_family(USE_ALL_PRIMITIVES + rules).hypotheses


def fuzz_program(text):
    """Parse the program `text`, check that formatting it round-trips, and derive it from a grammar."""
    program = CheckedProgram.from_source(Source("a", text), _get_hypotheses())
    assert CheckedProgram.from_source(Source("again", program.text), _get_hypotheses()) == program
    Grammar.from_hypotheses(_get_hypotheses(), "ab", len(program.bodies)).find_best_derivation(program)


def fuzz_readers(text):
    """Read `text` with the detected reader, and with every reader."""
    file = Path(TEMPORARY_DIRECTORY.name, "a.txt")
    file.write_bytes(text.encode(errors="surrogateescape"))
    _apply_readers(file, _create_readers())


def fuzz_workbook(seed):
    """Mutate one XML part of a workbook, and read it with the readers of tables."""
    random = Random(seed)
    parts = dict(_create_workbook_parts())
    name = random.choice([*parts, *["xl/worksheets/sheet1.xml"] * len(parts)])
    parts[name] = mutate_text(parts[name], list(parts.values()), random)
    file = Path(TEMPORARY_DIRECTORY.name, "a.xlsx")
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    _apply_readers(file, [reader for reader in _create_readers() if hasattr(reader, "sheet")])


@functools.cache
def _create_workbook_parts():
    """Return the text of each part of a workbook with a table of events and a sheet of notes."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        workbook.set_properties({"created": datetime(2020, 1, 1)})
        sheet = workbook.add_worksheet("calls")
        for row_index, row in enumerate([("bout", "start", "end", "call"), *EVENTS]):
            sheet.write_row(row_index, 0, row)
        workbook.add_worksheet("notes").write(0, 0, "a note")
    with zipfile.ZipFile(content) as archive:
        names = [name for name in archive.namelist() if "theme" not in name]
        return {name: archive.read(name).decode() for name in names}


@functools.cache
def _create_readers():
    """Return every reader with its default options, and with `gap` if it has that option."""
    readers = [reader_class() for reader_class in REGISTRY.get_items(Reader)]
    return [*readers, *(replace(reader, gap=1.0) for reader in readers if hasattr(reader, "gap"))]


def _apply_readers(file, readers):
    """Read `file` with each of `readers`, and then with the detected reader, whose error propagates."""
    for reader in readers:
        with contextlib.suppress(InputError):
            _validate_data(read_files(reader, [file]))
    _validate_data(read_files(AutoReader(tuple(REGISTRY.get_items(Reader))), [file]))


def _validate_data(data):
    assert data.counts.sum() >= len(data.rows) > 0
    if isinstance(data, RowTable):
        assert data.codes.shape[1] == len(data.levels)


def _copy_run(run):
    directory = Path(TEMPORARY_DIRECTORY.name, "run")
    shutil.rmtree(directory, ignore_errors=True)
    return shutil.copytree(run, directory)


def _corrupt_value(value, random):
    """Return the nested lists and dicts of `value`, with one random element changed or deleted."""
    root = parent = [value]
    key = 0
    while isinstance(parent[key], list | dict) and parent[key] and random.random() < 0.93:
        parent = parent[key]
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        (key,) = random.choices(
            keys, [4 if isinstance(parent[child_key], list | dict) else 1 for child_key in keys]
        )
    if isinstance(parent[key], np.ndarray) and parent[key].size and random.random() < 0.9:
        parent[key] = elements = parent[key].copy()
        while elements.dtype.names:
            elements = elements[random.choice(elements.dtype.names)]
        index = int(random.random() ** 4 * elements.size)  # biased to the first elements, which are in use
        with np.errstate(all="ignore"):
            elements.flat[index] = np.array(random.choice(EDGE_CASE_NUMBERS)).astype(elements.dtype)
    elif isinstance(parent[key], str) and random.random() < 0.7:
        parent[key] = mutate_text(parent[key], [parent[key]], random)
    elif parent is root or random.random() < 0.8:
        parent[key] = random.choice(EDGE_CASE_JSON_VALUES)
    else:
        del parent[key]
    return root[0]


def fuzz_run_directory(seed):
    """Corrupt one JSON value of a stored run, then open the run, and score and sample its models."""
    random = Random(seed)
    directory = _copy_run(random.choice(STORED_MODEL_DIRECTORIES).parent)
    file = random.choice(sorted(directory.rglob("*.json")))
    file.write_text(json.dumps(_corrupt_value(json.loads(file.read_text()), random)))
    run = StoredRun.open(directory, REGISTRY)
    for model in run.models.values():
        if run.data_sample and len(run.data_sample.data.counts):
            model.log_probabilities(run.data_sample.data)
        with contextlib.suppress(InputError):
            model.sample(2, np.random.default_rng(0))


@functools.cache
def _create_checkpoints():
    """Return the directory and the data of an unfinished run of each sampler and family."""
    words = [f"{who} {does}".split() for who in ("ann", "bob") for does in ("sings", "sees cat")] * 9
    strings = ["a" * (n % 4) + "b" * (n % 4) + "c" for n in range(20)]
    runs = [
        ("program(Lean, factors: 1..2, restart: 100, sampler: tempering(chains: 3))", strings, 500),
        ("program(Lean, runs: 2, sampler: metropolis(draws: 10))", strings, 200),
        ("program(Lean, sampler: enumerate(draws: 10))", strings, 50),
        ("program(Macros, sampler: scout, seeds: true)", words, 500),
        ("hmm", strings, 150),
        ("hmm(states: 2..3, criterion: held_out)", strings, 150),
        ("pcfg", strings, 150),
        ("pcfg(G, restarts: 9)", strings, 30),
    ]
    for index, (model, rows, steps) in enumerate(runs):
        spec = gramdsl.Spec(f'import learn grammar G {{ S -> "a" S | S S | "b" | "c" }} model m = {model}')
        out = Path(TEMPORARY_DIRECTORY.name, str(index))
        spec.fit(rows, steps=steps, seed=1, threads=1, out=out, progress=False)
    return [(Path(TEMPORARY_DIRECTORY.name, str(index)), rows) for index, (_, rows, _) in enumerate(runs)]


def fuzz_checkpoint(seed):
    """Corrupt one value of a checkpoint's fit or state, and resume the run."""
    random = Random(seed)
    original, rows = random.choice(_create_checkpoints())
    directory = _copy_run(original) / "checkpoint"
    if random.random() < 0.1:
        file = directory / "state.json"
        file.write_text(json.dumps(_corrupt_value(json.loads(file.read_text()), random)))
    else:
        (file,) = directory.glob("*.npz")
        fit = unpack_archive(file.read_bytes())
        key = random.choice([None, "journal", "journal", "journal"])
        file.write_bytes(
            pack_archive(
                fit | {key: _corrupt_value(fit[key], random)} if key else _corrupt_value(fit, random)
            )
        )
    gramdsl.Run.resume(directory.parent, rows, time=0.03, threads=1, progress=False)


def fuzz_kernels(seed):
    """Run a high-temperature search over every built-in primitive, with random limits."""
    random, result = Random(seed), ["Str", "Int", "List", "IntSet", "Float", "Bool"][seed % 6]
    rules = {
        "Str": ["x.s [9]", '"a"'],
        "Int": ["x.n [9]", "each(-1..3)", "each(4611686018427387904, -4611686018427387904, 100000)"],
        "List": ["x.xs [9]"],
        "IntSet": ["x.xs [9]"],
        "Float": ["x.n [9]", "uniform(-1e300, 1e300)"],
        "Bool": ["true [9]", "features(x.s)"],
        "Set": ["alphabet [9]"],
        "Char": ["each(alphabet) [9]"],
        "Prob": ["each(0, 1e-300, 1) [9]", "uniform(0, 1) [9]"],
    }
    for operator in _get_hypotheses().vocabulary.operators.values():
        usage, result_type = operator.usage.split(" -> ")
        for name in rules if result_type == "T" else [result_type]:
            rules[name].append(f"{usage.replace('T', name)} [0.3]")
    rules[result] += ["call(Factor, x)", "memo(Factor, x)"]
    max_limits = {"nodes": 40, "steps": 200, "outputs": 20, "calls": 20, "length": 40, "set_size": 5}
    limits = ", ".join(
        f"{name}: {random.randint(5 if name == 'nodes' else 1, max_value)}"
        for name, max_value in max_limits.items()
    )
    likelihood = {"Str": "prefix_noise(0.9)", "Float": "gaussian_noise(1e100)"}.get(
        result, "noisy_labels(0.9)"
    )
    block = " ".join(f"{name} -> {' | '.join(alternatives)}" for name, alternatives in rules.items())
    family = create_family(
        f"{USE_ALL_PRIMITIVES} hypotheses H(x: Row) -> {result} {{ {block} }}"
        f" model m = program(H, factors: 1..2, likelihood: {likelihood}, limits: limits({limits}, memory: 4),"
        " runs: 1, sampler: tempering(chains: 3, draws: 20))"
    )
    data = family.reader().read(Source("rows", "s,n,xs,y\nabba,7,3 1 2,1\nε,0,ε,0\nb,-3,5,1"))
    try:
        model = family.prepare(data)(Work(seed, 1, 20_000))
    except InputError as error:
        assert error.message.startswith("no program was found"), error
        return
    assert not np.isnan(model.log_probabilities(data)).any()
    model.predict(data)


def _read_seed_texts(directory, *patterns):
    return [
        path.read_text(encoding="utf-8")[:3000]
        for pattern in patterns
        for path in sorted(directory.rglob(pattern))
    ]


SEED_TEXTS = {
    fuzz_spec: _read_seed_texts(EXAMPLES, "*.gram") + _read_seed_texts(ROOT / "grammars", "*.gram"),
    fuzz_program: [
        "F0(x, r) = pair(if(flip(1/3), x, F0(x, r)), 'a');"
        ' F1(x, r) = append(Fm0("a" "b", r), sample(alphabet))',
        "F0(x, r) = if(and(r.\"a b\" == 'c', below(real(first(cons(-3, nil))), 1.5e-3)), r.word, tail(x))",
    ],
    fuzz_readers: [
        *(text for _, text, _ in FORMATS.values()),
        *_read_seed_texts(EXAMPLES, "*.csv", "*.txt"),
        *OTHER_FORMAT_TEXTS,
    ],
}
TARGETS = {
    target.__name__.removeprefix("fuzz_"): target
    for target in (*SEED_TEXTS, fuzz_workbook, fuzz_run_directory, fuzz_checkpoint, fuzz_kernels)
}


def generate_case(target, seed):
    """Return the input of `target` for `seed`: a mutated seed text, or else `seed` itself."""
    random = Random(seed)
    return (
        mutate_text(random.choice(SEED_TEXTS[target]), SEED_TEXTS[target], random)
        if target in SEED_TEXTS
        else seed
    )


def run_case(target, case):
    """Run `target` on `case`, and return whether it accepted the input."""
    try:
        target(case)
    except InputError as error:
        assert str(error)
        return False
    return True


def _fuzz_randomly(target, seconds):
    """Run `target` on successive seeds. Coverage tracing would change the bytecode of its kernels."""
    deadline, first_seed = time.monotonic() + seconds, Random().getrandbits(32)
    for seed in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(first_seed)):
        print(f"case {seed - first_seed + 1:,}, seed {seed}", deadline="\r", flush=True)
        faulthandler.dump_traceback_later(60, exit=True)
        run_case(target, seed)


def _fuzz_by_coverage(target, seconds):
    """Run `target` under Atheris for `seconds`, starting from its seed texts."""
    import atheris

    def run_input(content):
        run_case(target, content.decode(errors="surrogateescape" if target is fuzz_readers else "replace"))

    def mutate_input(content, max_size, seed):
        if seed % 2:
            return atheris.Mutate(content, max_size)
        return mutate_text(content.decode(errors="replace"), SEED_TEXTS[target], Random(seed)).encode()[
            :max_size
        ]

    corpus = Path(TEMPORARY_DIRECTORY.name, "corpus")
    corpus.mkdir()
    for index, text in enumerate(SEED_TEXTS[target]):
        (corpus / str(index)).write_text(text, encoding="utf-8")
    atheris.instrument_all()
    options = (
        f"-max_total_time={seconds}",
        "-timeout=60",
        "-rss_limit_mb=4000",
        f"-artifact_prefix={tempfile.gettempdir()}/",
    )
    atheris.Setup([sys.argv[0], str(corpus), *options], run_input, custom_mutator=mutate_input)
    atheris.Fuzz()


if __name__ == "__main__":
    logging.disable()
    selected_target = TARGETS[sys.argv[1]]
    run_fuzzer = _fuzz_by_coverage if selected_target in SEED_TEXTS else _fuzz_randomly
    run_fuzzer(selected_target, int(sys.argv[2]))
