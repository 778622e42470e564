"""These tests check the extent of `gramdsl.api`, its reference page and the examples of its guides."""

import ast
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gramdsl import api
from plugin_templates import render_template
from support import ROOT, find_code_blocks, read_manual_page

# Those that the manual, examples and contracts of release 0.3.0 show.
STABLE_NAMES = """
    CHAR I32 LANES STR Arc Arena Array BlockType Boxed Chain Char Dataset Draws Family Hypotheses InputError
    Lanes Likelihood Limits Machine Matrix Model Node Options PathFailedError Plot Plots Posterior
    PrimitiveSet Prior Prob Program Promises Random Reader Record Registry ReportSection RowLikelihood
    RowScorer Rows Sampler Scorer Section Series Signature Source Span State StateDiagram Step Str Struct
    Structure Tables Tree Trees ValueType Work Written entry hookimpl kernel larger load_lanes log_add mix
    option save_trees size_of smaller spread start_of store_lanes string_since sum_lanes
"""


def test_every_name_can_be_imported_and_is_documented():
    get_documentation = runpy.run_path(str(ROOT / "docs" / "generate_api_reference.py"))["get_documentation"]

    assert [name for name in api.__all__ if not hasattr(api, name)] == []
    assert [name for name in api.__all__ if not get_documentation(name)] == []
    headings = re.findall(r"^### `(\w+)`", read_manual_page("reference/plugin-api"), re.MULTILINE)
    assert sorted(headings) == sorted(api.__all__)


def test_documented_names_of_release_0_3_remain():
    assert set(STABLE_NAMES.split()) <= set(api.__all__)


def test_importing_the_api_imports_no_heavy_package():
    script = "import sys, gramdsl.api; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert {"gramdsl.cli", "gramdsl.interface", "gramdsl.report", "matplotlib", "numba"}.isdisjoint(modules)


def test_ngram_family_imports_only_the_api():
    paths = (ROOT / "plugins" / "gramdsl_std" / "families" / "ngram").glob("*.py")
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}

    assert {module for module in modules if module.startswith("gramdsl.")} == {"gramdsl.api"}


@pytest.mark.parametrize(
    ("page", "template", "name"), [("plugin-families", "family", "periodic"), ("plugins", "reader", "songs")]
)
def test_guide_shows_the_template(page, template, name):
    assert render_template(template, name) in read_manual_page(page)


@pytest.mark.parametrize("page", ["plugins", "plugin-families", "testing-plugins"])
def test_examples_of_a_guide_run(gramdsl, monkeypatch, page):
    """A block that starts with `# NAME.py` is saved as that file. Every Python block and its tests run."""
    monkeypatch.syspath_prepend(ROOT / "examples" / "reverse-plugin")
    for index, (language, text) in enumerate(find_code_blocks(page)):
        if language == "python":
            file_name = re.match(r"# (\w+\.py)\n", text)
            path = Path(file_name[1] if file_name else f"block_{index}.py")
            path.write_text(text)
            for name, value in runpy.run_path(str(path)).items():
                if name.startswith("test_"):
                    value()
        elif language == "gram":
            Path("mine.gram").write_text(text)
        elif language == "console":
            for line in text.splitlines():
                result = gramdsl(*shlex.split(line)[2:])
                assert result.status == 0, f"{line}\n{result.err}"
