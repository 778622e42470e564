"""This module loads plugins, validates the items that they register, and looks those items up by name."""

import contextlib
import dataclasses
import inspect
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import distribution, entry_points
from pathlib import Path
from typing import Any, NamedTuple, overload

import click
import pluggy

from gramdsl.data.contracts import Reader, Step
from gramdsl.data.plain import Lines
from gramdsl.errors import (
    ContractError,
    InputError,
    Span,
    find_similar_name,
    flatten_errors,
    format_list,
    locate_definition,
    suggest_name,
)
from gramdsl.extension import hooks
from gramdsl.extension.contracts import BlockType, ReportSection
from gramdsl.extension.lazy_item import LazyItem, resolve_item
from gramdsl.extension.loading import (
    describe_exception,
    execute_plugin_file,
    locate_load_error,
    locate_runtime_error,
)
from gramdsl.extension.models import Family
from gramdsl.extension.program_search import Likelihood, Prior, Sampler
from gramdsl.native.fingerprint import compute_package_digest
from gramdsl.options import Options
from gramdsl.runtime.primitives import PrimitiveSet
from gramdsl.syntax.quoting import escape_unprintable
from gramdsl.wording import PLUGIN_OPTION, Message, Phrase

# For each kind of item, its noun in messages and the hook that registers it.
_HOOKS: dict[type, tuple[str, str]] = {
    PrimitiveSet: ("primitive set", "register_primitives"),
    Family: ("model family", "register_families"),
    Likelihood: ("likelihood", "register_likelihoods"),
    Prior: ("prior", "register_priors"),
    Sampler: ("sampler", "register_samplers"),
    Reader: ("reader", "register_readers"),
    Step: ("preparation step", "register_steps"),
    BlockType: ("block", "register_blocks"),
    ReportSection: ("report section", "register_report_sections"),
    click.Command: ("command", "register_commands"),
}
KIND_NOUNS = {kind: noun for kind, (noun, _) in _HOOKS.items()}
_KINDS_BY_HOOK = {hook_name: kind for kind, (_, hook_name) in _HOOKS.items()}


class UnregisteredNameError(InputError):
    """No loaded plugin has registered an item with the requested name."""


def collect_plugin_items(plugin: object) -> dict[type, list[Any]]:
    """Call the hooks of the module `plugin`, and return the validated items by kind."""
    return {
        kind: [validate_item(resolve_item(item), kind) for item in items]
        for kind, items in _call_hooks(plugin).items()
    }


def _call_hooks(plugin: object) -> dict[type, list[Any]]:
    """Return the items of the module `plugin` by kind. A `LazyItem` is neither imported nor validated."""
    manager = pluggy.PluginManager("gramdsl")
    manager.add_hookspecs(hooks)
    manager.register(plugin, "plugin")
    hook_callers = manager.get_hookcallers(plugin)
    if not hook_callers:
        raise ContractError("it has no function marked @hookimpl")
    items_by_kind: dict[type, list[Any]] = {kind: [] for kind in _HOOKS}
    for hook_caller in hook_callers:
        try:
            items = _call_hook(hook_caller)
        except ContractError as error:
            error.span = error.span or locate_definition(hook_caller.get_hookimpls()[0].function)
            raise
        items_by_kind[_KINDS_BY_HOOK[hook_caller.name]] = items
    return items_by_kind


def _call_hook(hook_caller: pluggy.HookCaller) -> list[Any]:
    """Return the validated items that one hook of a plugin registers."""
    name = hook_caller.name
    if name not in _KINDS_BY_HOOK:
        raise ContractError(f"there is no hook `{name}`; {suggest_name(name, _KINDS_BY_HOOK)}")
    results = hook_caller()
    if not all(isinstance(result, Iterable) for result in results):
        raise ContractError(f"`{name}` must return a list")
    items = [item for result in results for item in result]
    return [
        item if isinstance(item, LazyItem) else validate_item(item, _KINDS_BY_HOOK[name]) for item in items
    ]


def validate_item(item: Any, kind: type) -> Any:
    """Return `item` if it can be registered as `kind`, and otherwise raise `ContractError`."""
    violation = _find_contract_violation(item, kind)
    if violation:
        raise ContractError(violation, locate_definition(item))
    return item


def _find_contract_violation(item: Any, kind: type) -> str | None:
    """Return the reason why `item` cannot be registered as `kind`, if there is one."""
    noun, must_be_class = KIND_NOUNS[kind], issubclass(kind, Options)
    if must_be_class and not (inspect.isclass(item) and issubclass(item, kind)):
        return f"{item!r} is not a {noun} class"
    if not must_be_class and not isinstance(item, kind):
        return f"{item!r} is not a {noun}"
    if not isinstance(getattr(item, "name", None), str):
        return f"{item!r} has no `name`"
    if inspect.isabstract(item):
        return f"the {noun} `{item.name}` lacks: {format_list(sorted(item.__abstractmethods__))}"
    if must_be_class and not dataclasses.is_dataclass(item):
        return f"the {noun} `{item.name}` needs @dataclass(frozen=True)"
    return None


class _Registration(NamedTuple):
    """A registration pairs an item with the name of the plugin that provides it."""

    plugin_name: str
    item: Any  # may be a `LazyItem`


class Registry:
    """A registry holds the items of all loaded plugins.

    A plugin that fails to load, or a name that is registered twice, is an error only when it is looked up.
    """

    def __init__(self, extra_plugins: Mapping[str, object] | None = None) -> None:
        """Load the installed plugins, then the modules in `extra_plugins` under their keys."""
        self.plugins: dict[str, object] = {}  # those that loaded
        self.load_errors: dict[str, str] = {}  # by plugin name
        self.files: list[Path] = []  # those loaded by `add_file`
        self._registrations: dict[type, list[_Registration]] = {kind: [] for kind in _HOOKS}
        self.register_items(Reader, "gramdsl", [Lines])
        for entry_point in sorted(entry_points(group="gramdsl"), key=lambda entry_point: entry_point.value):
            self._load_or_record_error(entry_point.value, entry_point.load)
        for name, module in (extra_plugins or {}).items():
            self._load_or_record_error(name, lambda: module)  # noqa: B023 (it is called at once)

    def add_file(self, path: Path) -> None:
        """Execute the .py file at `path` as a plugin, unless it is already loaded.

        Only a path that the user typed may be passed, never one from a spec or a run directory.
        """
        if path.suffix != ".py" or not path.is_file():
            reason = "is not a .py file" if path.exists() else "does not exist"
            raise InputError(f"the plugin {path} {reason}", hint="name the Python file that has its hooks")
        loaded_files = (getattr(plugin, "__file__", None) for plugin in self.plugins.values())
        if any(Path(file).resolve() == path.resolve() for file in loaded_files if file):
            return
        try:
            self._load_plugin(str(path), lambda: execute_plugin_file(path))
        except (Exception, SystemExit) as error:  # a plugin may raise anything
            message = f"the plugin {path} failed to load ({describe_exception(error)})"
            raise InputError(message, locate_load_error(error)) from None
        self.files.append(path)

    def _load_or_record_error(self, name: str, load_module: Callable[[], object]) -> None:
        """Load a plugin, or record in `load_errors` why it failed."""
        try:
            self._load_plugin(name, load_module)
        except (Exception, SystemExit) as error:  # a plugin may raise anything
            span = locate_load_error(error)
            self.load_errors[name] = describe_exception(error) + (f", at {span}" if span else "")

    def _load_plugin(self, name: str, load_module: Callable[[], object]) -> None:
        """Register all items of the module that `load_module` returns, or raise and register none."""
        with contextlib.redirect_stdout(sys.stderr):  # stdout may be reserved for JSON
            plugin = load_module()
            items_by_kind = _call_hooks(plugin)
        if plugin not in self.plugins.values():
            self.plugins[name] = plugin
            for kind, items in items_by_kind.items():
                self.register_items(kind, name, items)

    def register_items(self, kind: type, plugin_name: str, items: Iterable[Any]) -> None:
        """Register `items` of `kind` under `plugin_name`, without validating them."""
        self._registrations[kind] += (_Registration(plugin_name, item) for item in items)

    def get_items(self, kind: type) -> list[Any]:
        """Return all items of `kind`, in order of registration."""
        return [resolve_item(item) for _, item in self._registrations[kind]]

    def get_names(self, kind: type) -> list[str]:
        """Return the names of all items of `kind`, without importing any."""
        return [item.name for _, item in self._registrations[kind]]

    def get_plugin_name(self, item: object) -> str:
        """Return the name of the plugin that registered `item`, or the empty string if none did."""
        name = getattr(item, "name", None)
        for registrations in self._registrations.values():
            for plugin_name, candidate in registrations:
                if candidate.name == name and resolve_item(candidate) is item:
                    return plugin_name
        return ""

    def compute_plugin_digest(self, plugin_name: str) -> str | None:
        """Return a digest of a plugin's source files, or None if it has none or is built in."""
        if _is_built_in(plugin_name):
            return None
        return compute_package_digest(getattr(self.plugins.get(plugin_name), "__name__", ""))

    @overload
    def find[T: Options](self, kind: type[T], name: str, span: Span | None = None) -> type[T]: ...
    @overload
    def find[T](self, kind: type[T], name: str, span: Span | None = None) -> T: ...
    def find(self, kind: type, name: str, span: Span | None = None) -> Any:
        """Return the item of `kind` called `name`. Raise an error at `span` unless there is exactly one."""
        matches = [match for match in self._registrations[kind] if match.item.name == name]
        if not matches:
            message = f"unknown {KIND_NOUNS[kind]} `{name}`"
            raise UnregisteredNameError(message, span, self._suggest_item(kind, name))
        if len(matches) > 1:
            plugin_names = " and ".join(match.plugin_name for match in matches)
            message = f"the {KIND_NOUNS[kind]} `{name}` is claimed by the plugins {plugin_names}"
            raise InputError(message, span, "uninstall one")
        return resolve_item(matches[0].item)

    def _suggest_item(self, kind: type, name: str) -> str:
        """Return the hint for an unregistered `name`, which lists any plugins that failed to load."""
        valid_names = self.get_names(kind)
        hint = suggest_name(name, valid_names)
        if kind is PrimitiveSet and not self.load_errors and not find_similar_name(name, valid_names):
            return Message(t"{hint}; for a set from a plugin, install the plugin or give {PLUGIN_OPTION}")
        for plugin_name, reason in self.load_errors.items():
            hint += f"; the plugin {plugin_name} failed to load ({reason})"
        return hint

    def raise_if_plugin_files_missing(
        self, error: InputError, run_directory: Path, plugin_files: Iterable[object]
    ) -> None:
        """Raise a clearer error if a run failed with `error` because its `plugin_files` are not loaded."""
        loaded_names = {path.name for path in self.files}
        missing_files = [
            escape_unprintable(str(file)) for file in plugin_files if Path(str(file)).name not in loaded_names
        ]
        causes = [cause for cause in flatten_errors(error) if isinstance(cause, UnregisteredNameError)]
        if missing_files and causes:
            flags = " ".join(f"--plugin {shlex.quote(file_name)}" for file_name in missing_files)
            option = Phrase(flags, PLUGIN_OPTION.python)
            raise InputError(
                f"{run_directory} was made with the plugin {format_list(missing_files)}, "
                f"which is not loaded: {causes[0].message}",
                hint=t"a run never loads code by itself; if you trust that code, add {option}",
            ) from None

    @contextlib.contextmanager
    def convert_plugin_errors(self) -> Iterator[None]:
        """Convert an unexpected exception in a third-party plugin to an `InputError` at its source line."""
        try:
            yield
        except InputError, click.ClickException, click.Abort:
            raise
        except ContractError as error:
            raise InputError(error.message, error.span, "fix the plugin") from error
        except Exception as error:
            for name, plugin in self.plugins.items():
                span = None if _is_built_in(name) else locate_runtime_error(error, plugin)
                if span:
                    message = f"the plugin {name} failed ({describe_exception(error)})"
                    hint = "fix the plugin; the same call from Python shows the full traceback"
                    raise InputError(message, span, hint) from error
            raise


def _is_built_in(plugin_name: str) -> bool:
    return any(entry_point.value == plugin_name for entry_point in distribution("gramdsl").entry_points)
