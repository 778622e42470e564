"""Validation of a spec's models against its data, without compiling kernels."""

from gramdsl.compiler.spec import CheckedSpec
from gramdsl.data.source import DataGenerator
from gramdsl.errors import ErrorCollector
from gramdsl.evaluation.parts import read_parts
from gramdsl.report.data_summary import describe_training_data


def check_data(spec: CheckedSpec) -> list[str]:
    """Raise the errors of every model on its data, or return a description of each data set."""
    files = [part.data.file for part in spec.split_by_dataset().values()]
    if any(not file or isinstance(file, DataGenerator) for file in files):  # generating data would compile
        return []
    descriptions: list[str] = []
    errors = ErrorCollector()
    for part in read_parts(spec, lambda name, data: descriptions.append(describe_training_data(name, data))):
        for family in part.spec.models.values():
            with errors:
                family.check(part.data)
    errors.raise_if_any()
    return descriptions
