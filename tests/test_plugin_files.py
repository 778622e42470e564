"""These tests cover `--plugin`, plugins that fail to load, and `gramdsl new`."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

from gramdsl import api
from gramdsl.cli import scaffolding
from support import EXAMPLES, create_plugin, install_plugin

REVERSE_PLUGIN = (EXAMPLES / "reverse-plugin" / "gramdsl_reverse.py").read_text()
SPEC = """use strings, mirrors
    hypotheses H(x: Str) -> Str { Str -> "a" "b" | reverse(Str) }  data d = ["ba"]  model m = program(H)"""
HELLO_PLUGIN = """import click
from gramdsl.api import hookimpl
@hookimpl
def register_commands():
    return [click.Command("hello", callback=lambda: click.echo("hi"))]"""


@pytest.fixture
def plugin_file(gramdsl):
    """Write a plugin that creates the file `loaded` when it is executed, and a spec that uses it."""
    Path("mine.py").write_text(REVERSE_PLUGIN + "print('loading'); open('loaded', 'w').close()")
    Path("a.gram").write_text(SPEC)


@pytest.mark.parametrize(
    "command_line",
    [
        "--plugin mine.py run a.gram",
        "run --plugin mine.py a.gram",
        "run a.gram --plugin=mine.py",
        "--plugin mine.py run a.gram --plugin ./mine.py",
    ],
)
def test_plugin_option_is_accepted_in_any_position(gramdsl, plugin_file, command_line):
    (model,) = gramdsl(*command_line.split(), "--steps", 200, "--seed", 1, "--json").json["models"]
    assert model["text"] == 'F0(x) = reverse("a" "b")'


def test_plugin_option_is_on_every_command_and_can_add_a_command(gramdsl):
    Path("hello.py").write_text(HELLO_PLUGIN)
    assert gramdsl("hello", "--plugin", "hello.py").out == "hi\n"
    commands = [line.split()[0] for line in gramdsl("--help").out.partition("Commands:\n")[2].splitlines()]
    assert {"run", "parse", "new"} <= set(commands)
    for command in [], *([name] for name in commands):
        assert gramdsl(*command, "--help").out.count("--plugin FILE.py") == 1
    assert gramdsl("check", "--", "--plugin").err.startswith("error: cannot read --plugin")


def test_only_the_command_line_loads_code(gramdsl, plugin_file):
    assert "--plugin FILE.py" in gramdsl("check", "a.gram").err
    for text in "use mine", 'import "mine.py"', 'data d = "mine.py"  model m = ngram':
        Path("b.gram").write_text(text)
        gramdsl("run", "b.gram")
    assert not Path("loaded").exists()

    assert gramdsl("run", "a.gram", "--plugin", "mine.py", "--steps", 200, "--out", "run").status == 0
    Path("loaded").unlink()
    shutil.copy("mine.py", "run")
    Path("data.txt").write_text("ba\n")
    for arguments in ["sample", "run"], ["score", "run", "data.txt"], ["report", "run"]:
        result = gramdsl(*arguments)
        assert result.status == 2
        assert "unknown primitive set `mirrors`" in result.err
        assert "add --plugin mine.py" in result.err
    assert not Path("loaded").exists()
    assert gramdsl("sample", "run", "-n", 1, "--plugin", "run/mine.py").out == "ba\n"


def test_plugin_file_imports_sibling_modules_without_shadowing_others(gramdsl):
    Path("package").mkdir()
    Path("package/sibling_of_json.py").write_text("TEXT = 'hey'")
    Path("package/json.py").write_text(
        "from sibling_of_json import TEXT\n" + HELLO_PLUGIN.replace('"hi"', "TEXT")
    )
    original_path = list(sys.path)
    assert gramdsl("hello", "--plugin", "package/json.py").out == "hey\n"
    assert (sys.modules["json"], sys.path) == (json, original_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "x = 1\nimport absent_module",
            "bad.py:2:1: error: the plugin bad.py failed to load (ModuleNotFound",
        ),
        ("x = 1\ndef f(:", "bad.py:2:1: error: the plugin bad.py failed to load (SyntaxError"),
        (
            "import json\njson.loads('')",
            "bad.py:2:1: error: the plugin bad.py failed to load (JSONDecodeError",
        ),
        ("raise SystemExit(0)", "bad.py:1:1: error: the plugin bad.py failed to load (SystemExit"),
        (
            REVERSE_PLUGIN.replace("string: Str", "string"),
            "bad.py:6:1: error: the plugin bad.py failed to load",
        ),
        ("x = 1", "it has no function marked @hookimpl"),
    ],
)
def test_load_error_reports_the_file_and_line(gramdsl, text, message):
    Path("bad.py").write_text(text)
    result = gramdsl("check", "fleet", "--plugin", "bad.py")
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "needs a file"), (["no.py"], "no.py does not exist"), (["."], "is not a .py file")],
)
def test_invalid_plugin_path_is_rejected(gramdsl, arguments, message):
    result = gramdsl("plugins", "--plugin", *arguments)
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize("text", ["import absent_module", "raise SystemExit(1)", "def f(:"])
def test_import_error_in_installed_plugin_is_fatal_only_when_a_name_is_missing(
    gramdsl, plugin_file, monkeypatch, tmp_path, text
):
    Path("unimportable.py").write_text(text)
    install_plugin(tmp_path, "unimportable")
    monkeypatch.syspath_prepend(tmp_path)
    result = gramdsl("check", "fleet")
    assert result.status == 0
    assert "The plugin unimportable failed to load" in result.err
    assert "at unimportable.py:1" in gramdsl("plugins").out
    result = gramdsl("check", "a.gram")
    assert result.status == 2
    assert "at unimportable.py:1" in result.err


def test_plugin_registration_is_atomic(gramdsl):
    @dataclass(frozen=True)
    class Unfinished(api.Sampler):
        name = "unfinished"

    invalid_plugin = create_plugin(primitives=[api.PrimitiveSet("early")], samplers=[Unfinished])
    out = gramdsl("plugins", plugins={"invalid": invalid_plugin}).out
    assert "the sampler `unfinished` lacks: advance, start" in out
    assert "early" not in out


def test_generated_plugin_passes_its_tests_and_fits_its_spec(gramdsl, monkeypatch, tmp_path):
    assert gramdsl("new", "plugin", "Bird-song").status == 0
    pytest_run = subprocess.run([sys.executable, "-m", "pytest", "Bird-song"], capture_output=True, text=True)
    assert "2 passed" in pytest_run.stdout
    project = tomllib.loads(Path("Bird-song/pyproject.toml").read_text())
    (module,) = project["project"]["entry-points"]["gramdsl"].values()
    assert project["tool"]["setuptools"]["py-modules"] == [module]
    install_plugin(tmp_path, module)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "Bird-song")
    for plugin_options in [], ["--plugin", f"Bird-song/{module}.py"]:
        result = gramdsl(
            "run", "Bird-song/bird_song.gram", "--steps", 20_000, "--seed", 1, "--json", *plugin_options
        )
        program_text = result.json["models"][0]["text"]
        assert program_text == "F0(x) = stutter(append(sample(alphabet), sample(alphabet)))"


@pytest.mark.parametrize("name", ["strings", "std", "model", "2nd", "gramdsl-2", "../up", "a b", ""])
def test_invalid_plugin_name_is_rejected(gramdsl, name):
    assert gramdsl("new", "plugin", name).status == 2
    assert not list(Path().iterdir())


@pytest.mark.parametrize("template", scaffolding.spec_templates())
def test_spec_template_is_listed_and_runs_unmodified(gramdsl, template):
    assert f"\n  {template} " in gramdsl("new", "spec").out
    assert gramdsl("new", "spec", template).status == 0
    assert gramdsl("run", f"{template}.gram", "--steps", 1000, "--seed", 1, "--json").json["best"]


def test_new_never_overwrites_files(gramdsl, monkeypatch, tmp_path):
    specs = tmp_path / "templates" / "specs"
    specs.mkdir(parents=True)
    shutil.copytree(scaffolding.TEMPLATES / "plugin", specs.parent / "plugin")
    monkeypatch.setattr(scaffolding, "TEMPLATES", specs.parent)
    (specs / "rows.gram").write_text("# Rows.")
    (specs / "rows.csv").write_text("a,b")
    assert gramdsl("new", "spec", "rows", "--out", "existing/mine.gram").status == 0
    Path("existing/rows.csv").write_text("edited")
    Path("link").symlink_to("nowhere")
    for arguments in (
        ["spec", "rows", "--out", "existing/other.gram"],
        ["spec", "rows", "--out", "link"],
        ["plugin", "existing"],
        ["plugin", "link"],
    ):
        result = gramdsl("new", *arguments)
        assert result.status == 2
        assert "already exists" in result.err
    assert {path.name: path.read_text() for path in Path("existing").iterdir()} == {
        "mine.gram": "# Rows.",
        "rows.csv": "edited",
    }
    assert not os.path.lexists("nowhere")


@pytest.mark.parametrize(
    ("directory", "spec", "steps", "expected_text"),
    [
        ("bags-plugin", "clauses.gram", 100_000, "scramble("),
        ("inference-plugin", "calls.gram", 1_000_000, "F0(x)), "),
    ],
)
def test_example_plugin_fits_its_spec(gramdsl, monkeypatch, tmp_path, directory, spec, steps, expected_text):
    project = tomllib.loads((EXAMPLES / directory / "pyproject.toml").read_text())["project"]
    install_plugin(tmp_path, *project["entry-points"]["gramdsl"].values())
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES / directory)
    result = gramdsl("run", EXAMPLES / directory / spec, "--steps", steps, "--seed", 1, "--json").json
    assert result["best"] == "programs"
    assert expected_text in result["models"][0]["text"]
    assert len(gramdsl("sample", result["out"], "--json").json["sequences"]) == 10
