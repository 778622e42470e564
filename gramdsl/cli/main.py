"""This module defines the `gramdsl` command group, and maps errors to exit statuses."""

import copy
import logging
from pathlib import Path
from typing import override

import click

from gramdsl.cli import BAD_INPUT, INTERRUPTED
from gramdsl.errors import InputError
from gramdsl.extension.lazy_item import LazyItem
from gramdsl.extension.registry import Registry
from gramdsl.logs import LOG
from gramdsl.report.terminal import print_note
from gramdsl.runtime.exception_counts import report_primitive_exceptions
from gramdsl.wording import Message

CORE_COMMANDS = (
    LazyItem("learn", "gramdsl.cli.fitting.learn"),
    LazyItem("run", "gramdsl.cli.fitting.run"),
    LazyItem("score", "gramdsl.cli.scoring.score"),
    LazyItem("sample", "gramdsl.cli.scoring.sample"),
    LazyItem("check", "gramdsl.cli.inspection.check"),
    LazyItem("plugins", "gramdsl.cli.inspection.plugins"),
    LazyItem("data", "gramdsl.cli.data.data"),
    LazyItem("report", "gramdsl.cli.report.report"),
    LazyItem("curve", "gramdsl.cli.curve.curve"),
    LazyItem("new", "gramdsl.cli.scaffolding.new"),
    LazyItem("resume", "gramdsl.cli.fitting.resume"),
    LazyItem("batch", "gramdsl.cli.fitting.batch"),
    LazyItem("predict", "gramdsl.cli.prediction.predict"),
    LazyItem("posterior", "gramdsl.cli.prediction.posterior"),
)

# This is only for the help. `--plugin` is removed before click parses, since it may add the command itself.
PLUGIN_HELP_OPTION = click.Option(
    ["--plugin"],
    metavar="FILE.py",
    expose_value=False,
    help="Load this file as a plugin; it can be repeated.",
)


class _RegistryGroup(click.Group):
    """This group looks its commands up in the registry, whether they are built in or from a plugin."""

    @override
    def list_commands(self, context: click.Context) -> list[str]:
        return list(dict.fromkeys(context.obj.get_names(click.Command)))

    @override
    def get_command(self, context: click.Context, name: str) -> click.Command:
        registry: Registry = context.obj
        command = copy.copy(registry.find(click.Command, name))
        command.params = [*command.params, PLUGIN_HELP_OPTION]
        return command


@click.group(
    cls=_RegistryGroup, params=[PLUGIN_HELP_OPTION], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="gramdsl")
def gramdsl() -> None:
    """Find the grammar behind sequences."""


class _StderrHandler(logging.Handler):
    """This handler prints log messages to stderr in their command-line wording."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        print_note(record.msg.command_line if isinstance(record.msg, Message) else record.getMessage())


def run_command_line(arguments: list[str], registry: Registry) -> int:
    """Run the command line `arguments` with the plugins of `registry`, and return the exit status."""
    LOG.handlers = [_StderrHandler()]
    LOG.propagate = False
    LOG.setLevel(logging.INFO)
    registry.register_items(click.Command, "gramdsl", CORE_COMMANDS)
    try:
        remaining_arguments = _load_plugins(arguments, registry)
        with report_primitive_exceptions(), registry.convert_plugin_errors():
            return gramdsl.main(remaining_arguments, "gramdsl", standalone_mode=False, obj=registry) or 0
    except InputError as error:
        print_note(error.render(for_command_line=True))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        return INTERRUPTED
    return BAD_INPUT


def _load_plugins(arguments: list[str], registry: Registry) -> list[str]:
    """Load the file of each `--plugin` that precedes any `--` in `arguments`. Return the other arguments."""
    iterator = iter(arguments)
    remaining_arguments: list[str] = []
    for argument in iterator:
        name, equals_sign, value = argument.partition("=")
        if argument == "--":
            remaining_arguments += [argument, *iterator]
        elif name != "--plugin":
            remaining_arguments.append(argument)
        else:
            file_name = value if equals_sign else next(iterator, "")
            if not file_name:
                raise InputError("--plugin needs a file", hint="write --plugin FILE.py")
            registry.add_file(Path(file_name).expanduser())
    for name in registry.load_errors:  # even if nothing uses it: without its reader, data might be misread
        print_note(f"The plugin {name} failed to load, and is left out. `gramdsl plugins` says why.")
    return remaining_arguments
