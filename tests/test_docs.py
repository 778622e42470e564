"""The manual's examples run and print what it shows, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from support import EXAMPLES, ROOT, find_code_blocks, read_manual_page

DOCS = ROOT / "docs"
FITTING_COMMANDS = {"learn", "run", "curve", "batch"}
PAGES_WITH_EXAMPLES = [
    "tutorial",
    "data",
    "learning",
    "finite-state",
    "grammars",
    "programs",
    "functions",
    "inference",
    "long-runs",
    "report",
    "language",
    "cli",
    "reference/formats",
]  # test_python.py runs the pages that have Python examples


def parse_command(line):
    """Return the arguments of the command `line`, with a budget that does not depend on the clock."""
    program, *arguments = shlex.split(re.sub(r" --time \S+", "", line))
    assert program == "gramdsl"
    if arguments[0] in FITTING_COMMANDS and "--steps" not in arguments:
        arguments += ["--steps", "100", "--seed", "1"]
    return arguments


def assert_output_contains(result, expected_lines):
    """Assert that each of `expected_lines` was printed. White space may differ, and `...` is any text."""
    actual_lines = [" ".join(line.split()) for line in (result.out + result.err).splitlines()]
    for line in filter(str.strip, expected_lines):
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        assert any(re.fullmatch(pattern, actual) for actual in actual_lines), f"{line}\n{result.out}"


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES)
def test_specs_are_valid_and_commands_print_the_documented_output(gramdsl, page):
    Path("examples").symlink_to(EXAMPLES)
    blocks = [block for block in find_code_blocks(page) if block[0] in ("gram", "console")]
    assert blocks
    for language, text in blocks:
        session = text
        if language == "gram":
            Path("mine.gram").write_text(text)
            session = "$ gramdsl check mine.gram"
        for transcript in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
            command, *expected_lines = transcript.splitlines()
            result = gramdsl(*parse_command(command))
            assert result.status == 0, f"{command}\n{result.err}"
            assert_output_contains(result, expected_lines)


def list_anchors(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_links_lead_to_a_file_and_a_heading():
    broken_links = []
    for path in [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *EXAMPLES.rglob("README.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = path.parent / file_name if file_name else path
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{path.relative_to(ROOT)}: {file_name}#{anchor}")
    assert not broken_links, "\n".join(broken_links)


def test_the_plugin_page_shows_the_example():
    assert (EXAMPLES / "reverse-plugin" / "gramdsl_reverse.py").read_text() in read_manual_page("plugins")


def test_generated_pages_are_current(monkeypatch):
    monkeypatch.syspath_prepend(DOCS)
    pages = runpy.run_path(str(DOCS / "generate_reference.py"))["render_pages"]()
    assert pages
    for path, expected_text in pages.items():
        assert path.read_text(encoding="utf-8") == expected_text, "run `python docs/generate_reference.py`"
