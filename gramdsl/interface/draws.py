"""A posterior over programs."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, override

from gramdsl.errors import InputError
from gramdsl.extension import draws
from gramdsl.extension.cells import build_table
from gramdsl.extension.sections import Section
from gramdsl.interface.arguments import MAX_DRAWS, validate_integer
from gramdsl.interface.decorators import public_api
from gramdsl.interface.table import Table
from gramdsl.interface.time_hints import SuggestSeconds, format_time_hint
from gramdsl.report.outline import SectionGroup


class Draws(Table):
    """A table of each distinct `program` and its `probability`, most probable first.

    If the fit cannot support probabilities they are None, and only the chains and diagnostics are available.
    """

    def __init__(self, posterior: draws.Draws, suggest_seconds: SuggestSeconds) -> None:
        programs = list(posterior.programs)
        probabilities = [None] * len(programs) if posterior.unsupported_reason else posterior.probabilities
        super().__init__("Posterior", {"probability": probabilities, "program": programs})
        self.figures = dict(posterior.metrics)  # the evidence and diagnostics
        self.chains = posterior.chains  # by run and draw, a row of this table
        self.unsupported_reason = posterior.unsupported_reason
        self._posterior = posterior
        self._suggest_seconds = suggest_seconds

    @public_api
    def sample(self, n: int = 10, *, seed: int | None = None) -> list[str]:
        """Sample `n` programs with replacement, in proportion to their probabilities."""
        self._require_support()
        return self._posterior.sample(
            validate_integer("n", n, 0, MAX_DRAWS),
            None if seed is None else validate_integer("seed", seed, 0),
        )

    def pooled(self) -> dict[str, float]:
        """Return probabilities in which programs that differ only in sampled constants count as one."""
        self._require_support()
        return self._posterior.pool_by_template()

    def _require_support(self) -> None:
        if self.unsupported_reason:
            message = f"there is no posterior, since {self.unsupported_reason}"
            raise InputError(message, hint=format_time_hint(self._suggest_seconds))

    @public_api
    def save_for_arviz(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the chains to `path` as NetCDF, which `arviz.from_netcdf` reads."""
        self._posterior.save_for_arviz(Path(path).expanduser(), overwrite=overwrite)

    @public_api
    def to_arviz(self) -> Any:
        """Return the chains as an `xarray.DataTree`."""
        return self._posterior.to_arviz()

    @override
    def _build_display(self, is_rich: bool) -> SectionGroup:
        content = super()._build_display(is_rich)
        diagnostics = Section("Evidence and diagnostics", table=build_table([self.figures]))
        return replace(content, sections=[*content.sections, diagnostics])
