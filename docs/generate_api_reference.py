"""This module describes `gramdsl.api` from its source. `generate_reference.py` writes the page."""

import ast
import functools
import importlib
import inspect
import itertools
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from gramdsl import api

# A name is listed under the first title that has a prefix of its module.
MODULE_PREFIXES = {
    "Registration": ["extension.hooks", "extension.registry", "options", "errors"],
    "Models": ["extension.models", "extension.status", "extension.structure", "extension.capabilities"],
    "Data": ["data.dataset", "data.row_table", "data.contracts", "data.folds"],
    "Budgets and checkpoints": ["execution", "algorithms.cancellation"],
    "Automata and grammars": ["formalisms.automata", "formalisms.grammars", "formalisms.sampling"],
    "Estimation": ["algorithms.estimation"],
    "Structure search": ["algorithms.search"],
    "Program search": [
        "extension.program_search",
        "extension.draws",
        "compiler",
        "runtime.limits",
        "runtime.machine",
        "runtime.posterior",
        "runtime.randomness",
        "runtime.rows",
        "runtime.signature",
        "runtime.tables",
    ],
    "Primitives and values": ["runtime"],
    "Kernels": ["native"],
    "Blocks and reports": ["extension", "formalisms.trees"],
    "Commands": ["cli", "data.reading_options", "interface", "report", "storage"],
}
MAX_COMMENTED_LINE_LENGTH = 100
DOCUMENTED_DECORATORS = {"abstractmethod", "classmethod", "staticmethod", "property", "entry", "kernel"}


@functools.cache
def parse_module(module_name: str) -> tuple[list[ast.stmt], list[str]]:
    """Return the statements and the source lines of the module `module_name`."""
    text = Path(importlib.import_module(module_name).__file__).read_text("utf-8")
    return ast.parse(text).body, text.split("\n")


def get_defined_name(statement: ast.stmt) -> str | None:
    """Return the name that `statement` defines, if any."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.TypeAlias(name=ast.Name(name)):
            return name
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return name
    return None


def find_definition(module_name: str, name: str) -> tuple[str, ast.stmt]:
    """Return the module and the statement that define `name`, following the imports of `module_name`."""
    statements, _ = parse_module(module_name)
    for statement in reversed(statements):
        if get_defined_name(statement) == name:
            return module_name, statement
    for node in itertools.chain.from_iterable(map(ast.walk, statements)):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return find_definition(node.module, name)
    raise LookupError(f"{module_name} does not define {name}")


def get_comment(statement: ast.stmt, lines: list[str]) -> str:
    """Return the comment after `statement`, or else the comment lines before it."""
    suffix = lines[statement.end_lineno - 1].encode()[statement.end_col_offset :].decode()
    preceding_lines = (line.strip() for line in reversed(lines[: statement.lineno - 1]))
    comments = list(itertools.takewhile(lambda line: line.startswith("#"), preceding_lines))[::-1]
    return " ".join(comment.strip(" #") for comment in ([suffix] if suffix.strip() else comments))


def get_documentation(name: str) -> str:
    """Return the docstring of `name`, or its comment in `api.__all__`, or else the empty string."""
    _, statement = find_definition(api.__name__, name)
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return ast.get_docstring(statement) or ""
    comment = re.search(rf'"{name}",  # (.*)', inspect.getsource(api))
    return comment[1] if comment else ""


def format_header(definition: ast.FunctionDef | ast.ClassDef) -> str:
    """Return the decorators and the signature of `definition`."""
    names = (ast.unparse(decorator).replace("functools.", "") for decorator in definition.decorator_list)
    names = (re.sub(r"^cached_|\(.*", "", name) for name in names)
    decorators = [f"@{name}\n" for name in names if name in DOCUMENTED_DECORATORS | {"dataclass"}]
    signature = ast.unparse(definition.__replace__(body=[], decorator_list=[]))
    return "".join(decorators) + signature.strip()


def generate_members(module_name: str, definition: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Yield the name and the source of each public field and documented method that a class has."""
    lines = parse_module(module_name)[1]
    for member in definition.body:
        name = get_defined_name(member)
        if not name or (name.startswith("_") and name != "__init__"):
            continue
        if not isinstance(member, ast.FunctionDef):
            comment = get_comment(member, lines)
            source = ast.unparse(member)
            if comment and len(source + comment) > MAX_COMMENTED_LINE_LENGTH:
                yield name, f"# {comment}\n{source}"
            else:
                yield name, f"{source}  # {comment}" if comment else source
        elif docstring := ast.get_docstring(member):
            closing_quotes = '\n"""' if "\n" in docstring else '"""'
            body = textwrap.indent(f'"""{docstring}{closing_quotes}', "    ")
            yield name, f"\n{format_header(member)}\n{body}"
        elif name == "__init__":
            yield name, f"\n{format_header(member)} ..."


def format_definition(module_name: str, statement: ast.stmt) -> str:
    """Return `statement` without its implementation. A class includes its internal bases' members."""
    if isinstance(statement, ast.FunctionDef):
        return f"{format_header(statement)} ..."
    if not isinstance(statement, ast.ClassDef):
        return ast.unparse(statement)
    members = {}
    for base in reversed(inspect.getmro(getattr(api, statement.name))):
        is_internal_base = base.__module__.startswith("gramdsl.") and base.__name__ not in api.__all__
        if is_internal_base or base.__name__ == statement.name:
            members |= generate_members(*find_definition(base.__module__, base.__name__))
    sources = sorted(members.values(), key=lambda source: source.startswith("\n"))  # fields first
    body = "\n".join(sources).strip() or "..."
    return f"{format_header(statement)}\n{textwrap.indent(body, '    ')}"


def select_title(name: str) -> str:
    """Return the title under which `name` is listed."""
    module_name = find_definition(api.__name__, name)[0].removeprefix("gramdsl.")
    return next(
        title for title, prefixes in MODULE_PREFIXES.items() if module_name.startswith(tuple(prefixes))
    )


def generate_plugin_api(registry: object) -> Iterator[str]:
    """Yield the page, with its code blocks formatted as the project's source is."""
    page_path = Path(__file__).parent / "reference" / "plugin-api.md"
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(page_path)]
    yield subprocess.check_output(command, input="\n\n".join(generate_blocks()), encoding="utf-8").strip()


def generate_blocks() -> Iterator[str]:
    """Yield the signature and the documentation of every name in `gramdsl.api`."""
    yield "# The plugin API"
    yield (
        "These are all the names of `gramdsl.api`. [Plugins](../plugins.md) and "
        "[Writing a model family](../plugin-families.md) teach their use. In a class, a plugin implements "
        "each `@abstractmethod`, and compiled code can call each `@kernel` and `@entry`."
    )
    names_by_title = {title: [] for title in MODULE_PREFIXES}
    for name in sorted(api.__all__, key=str.casefold):
        names_by_title[select_title(name)].append(name)
    rows = (
        f"| [{title}](#{title.lower().replace(' ', '-')}) | {', '.join(f'`{name}`' for name in names)} |"
        for title, names in names_by_title.items()
    )
    yield "\n".join(["| Topic | Names |", "| --- | --- |", *rows])
    for title, names in names_by_title.items():
        yield f"## {title}"
        for name in names:
            yield f"### `{name}`"
            yield format_docstring(get_documentation(name))
            yield f"```python\n{format_definition(*find_definition(api.__name__, name))}\n```"


def format_docstring(docstring: str) -> str:
    """Return `docstring` as Markdown, with the entries of `Attributes:` and similar sections as a list."""
    return re.sub(r"^    (\w+): ", r"- `\1`: ", docstring, flags=re.MULTILINE)
