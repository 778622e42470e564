"""Resuming a run, a curve or a batch from its checkpoint."""

from typing import Unpack

from gramdsl.errors import InputError
from gramdsl.fitting.context import open_context
from gramdsl.interface.arguments import DirectoryPath, Plugins, create_registry, resolve_directory
from gramdsl.interface.batch import BatchSession, is_batch
from gramdsl.interface.batch_result import Batch, fit_batch
from gramdsl.interface.curve import Curve, fit_curve
from gramdsl.interface.data import DataLike, convert_to_data
from gramdsl.interface.decorators import public_api
from gramdsl.interface.run import Run
from gramdsl.interface.searching import ResumeOptions, fit_runs, open_search_context, parse_budget
from gramdsl.interface.session import Session
from gramdsl.wording import format_option


@public_api
def resume(
    folder: DirectoryPath,
    data: DataLike | None = None,
    *,
    plugins: Plugins = (),
    **options: Unpack[ResumeOptions],
) -> Run | Curve | Batch:
    """Resume the run, curve or batch in `folder`. Pass `data` if it was not in a file, or has moved."""
    registry, directory = create_registry(plugins), resolve_directory(folder)
    seconds = parse_budget(options, ResumeOptions).seconds
    if is_batch(directory):
        if data is not None:
            message = t"{format_option('data')} cannot replace the files of a batch"
            raise InputError(message, hint="resume one of its runs")
        with (
            open_context(registry, options.get("threads") or 0, options.get("cluster")) as context,
            BatchSession.resume(directory, seconds, context) as batch_session,
        ):
            return fit_batch(batch_session, options)
    content = () if data is None else convert_to_data(data, registry)._resolved_content
    with (
        open_search_context(options, registry) as context,
        Session.resume(directory, seconds, context, content) as session,
    ):
        if session.checkpoint and session.checkpoint.curve:
            return fit_curve(session, session.checkpoint.curve, options)
        return Run(fit_runs(session, options), registry)
