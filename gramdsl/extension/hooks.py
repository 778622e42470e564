# mypy: disable-error-code="empty-body"
"""This module declares the pluggy hooks that a plugin may implement.

A plugin is a module named by an entry point in the group `gramdsl`. Each hook returns the items that the
plugin adds, and must not import Numba.
"""

from collections.abc import Iterable

import click
import pluggy

from gramdsl.data.contracts import Reader, Step
from gramdsl.extension.contracts import BlockType, ReportSection
from gramdsl.extension.models import Family
from gramdsl.extension.program_search import Likelihood, Prior, Sampler
from gramdsl.runtime.primitives import PrimitiveSet

hookspec = pluggy.HookspecMarker("gramdsl")
hookimpl = pluggy.HookimplMarker("gramdsl")


@hookspec
def register_primitives() -> Iterable[PrimitiveSet]:
    """Return primitive sets for `use`. A set also provides the value types in its primitives' signatures."""


@hookspec
def register_likelihoods() -> Iterable[type[Likelihood]]:
    """Return likelihood classes, for the `likelihood` option of a program model."""


@hookspec
def register_priors() -> Iterable[type[Prior]]:
    """Return prior classes, for the `prior` option of a program model."""


@hookspec
def register_samplers() -> Iterable[type[Sampler]]:
    """Return sampler classes, for the `sampler` option of a program model."""


@hookspec
def register_families() -> Iterable[type[Family]]:
    """Return model family classes, for `model` statements."""


@hookspec
def register_readers() -> Iterable[type[Reader]]:
    """Return reader classes, which turn files into data sets."""


@hookspec
def register_steps() -> Iterable[type[Step]]:
    """Return preparation step classes, for `then` in a `data` statement."""


@hookspec
def register_blocks() -> Iterable[BlockType]:
    """Return block types, which define `KEYWORD Name { ... }` statements."""


@hookspec
def register_report_sections() -> Iterable[ReportSection]:
    """Return sections to print and report for every fitted model."""


@hookspec
def register_commands() -> Iterable[click.Command]:
    """Return subcommands of `gramdsl`."""
