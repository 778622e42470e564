"""A short, seeded run of each fuzzing target."""

import pytest

import fuzzing
from gramdsl.api import Reader
from gramdsl.data.files import detect_reader

CASE_COUNTS = {
    "spec": 500,
    "program": 1000,
    "readers": 200,
    "workbook": 60,
    "kernels": 24,
    "run_directory": 150,
    "checkpoint": 80,
}


@pytest.mark.parametrize("name", fuzzing.TARGETS)
def test_mutated_input_is_accepted_or_rejected_with_an_input_error(name):
    target, case_count = fuzzing.TARGETS[name], CASE_COUNTS[name]
    cases = (fuzzing.generate_case(target, seed) for seed in range(case_count))
    accepted_count = sum(fuzzing.run_case(target, case) for case in cases)
    assert accepted_count > case_count / 20  # otherwise the mutations would test only the first check


def test_every_detectable_format_has_a_seed_text(tmp_path):
    readers = fuzzing.REGISTRY.get_items(Reader)
    seed_texts = fuzzing.SEED_TEXTS[fuzzing.fuzz_readers]
    detected_names = {detect_reader(tmp_path / "a.txt", text, readers).name for text in seed_texts}
    assert detected_names == {reader.name for reader in readers} - {"rows"}
