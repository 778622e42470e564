"""A resume takes shipped specs from the run's stored sources, not from the installed release."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from gramdsl.compiler import spec as spec_module
from resume_support import drop_volatile_keys
from support import ANBNCN, ROOT


@pytest.fixture
def shipped_directory(gramdsl, monkeypatch):
    directory = Path(shutil.copytree(ROOT / "grammars", "shipped")).resolve()
    monkeypatch.setattr(spec_module, "resources", SimpleNamespace(files=lambda package: directory))
    return directory


@pytest.mark.parametrize("new_text", ["# a comment\n", "hypotheses Lean {", None])
@pytest.mark.parametrize("spec_name", ["learn", "importer.gram"])
def test_resume_ignores_a_changed_or_removed_shipped_spec(gramdsl, shipped_directory, spec_name, new_text):
    Path("importer.gram").write_text("import learn  import learn  model m = ngram")
    arguments = "--data", ANBNCN, "--steps", 5, "--out", "run", "--json"
    if spec_name == "learn":
        expected = gramdsl("learn", *arguments[1:], "--family", "ngram").json
    else:
        expected = gramdsl("run", spec_name, *arguments).json

    shipped_spec = shipped_directory / "learn.gram"
    if new_text is None:
        shipped_spec.unlink()
    else:
        shipped_spec.write_text(new_text + shipped_spec.read_text())

    assert drop_volatile_keys(gramdsl("resume", "run", "--json").json) == drop_volatile_keys(expected)
