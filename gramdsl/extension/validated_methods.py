"""This module wraps the methods of a third party's model and family classes, to validate their results.

The core calls those methods from many places, and an invalid result would fail far from its cause. A wrapper
instead raises `ContractError` at the method's definition. The built-in classes are not wrapped.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gramdsl.errors import CORRUPTION_ERRORS, ContractError, locate_definition
from gramdsl.extension import result_validation
from gramdsl.extension.loading import describe_exception, locate_load_error
from gramdsl.extension.result_validation import VALIDATORS, InvalidResultError, validate_type

BUILT_IN_PACKAGES = "gramdsl", "gramdsl_std"

type Method = Callable[..., Any]


@contextlib.contextmanager
def locate_invalid_result(owner: type, method_name: str) -> Iterator[None]:
    """Convert an `InvalidResultError` to a `ContractError` at the method `method_name` of `owner`."""
    try:
        yield
    except InvalidResultError as error:
        span = locate_definition(getattr(owner, method_name)) or locate_definition(owner)
        raise ContractError(f"`{owner.__name__}.{method_name}` {error}", span) from None


def wrap_model_methods(model_class: type) -> None:
    """Make the third-party methods of `model_class` validate their results."""
    for name, validator in VALIDATORS.items():
        _wrap_method(model_class, name, functools.partial(_validate_result, validator))
    for name in "describe", "report":
        _wrap_method(model_class, name, _validate_sections)


def wrap_family_methods(family_class: type, validate_model: Callable[[Any], None]) -> None:
    """Make a third party's `prepare` and `load` pass each model that they create to `validate_model`."""

    def wrap_fit(owner: type, name: str, fit: Any, _: object) -> Method:
        """Return a function that calls `fit`, and validates its model and that model's summary."""
        validate_type(fit, Callable, "a function that takes a `Work`")

        def run_fit(work: object) -> Any:
            model = fit(work)
            with locate_invalid_result(owner, name):
                validate_model(model)
            with locate_invalid_result(type(model), "summary"):
                result_validation.validate_fit_summary(model.summary())
            return model

        return run_fit

    _wrap_method(family_class, "prepare", wrap_fit)
    load = inspect.getattr_static(family_class, "load")
    if isinstance(load, classmethod) and _is_third_party_function(load.__func__):
        setattr(family_class, "load", classmethod(_wrap_load(load.__func__, validate_model)))  # noqa: B010
    elif _is_third_party_function(load):
        raise ContractError(f"`{family_class.__name__}.load` needs @classmethod", locate_definition(load))


def _is_third_party_function(value: object) -> bool:
    return inspect.isfunction(value) and value.__module__.partition(".")[0] not in BUILT_IN_PACKAGES


def _wrap_method(owner: type, name: str, convert_result: Callable[[type, str, Any, Any], Any]) -> None:
    """Pass the result of the method `name` through `convert_result(owner, name, result, first_argument)`."""
    method = inspect.getattr_static(owner, name, None)
    if not _is_third_party_function(method):
        return

    @functools.wraps(method)
    def call_method(self: object, *arguments: Any, **keywords: Any) -> Any:
        result = method(self, *arguments, **keywords)
        # The core passes the first argument by position. A result for `super()` may be incomplete.
        if (keywords and not arguments) or type(self) is not owner:
            return result
        with locate_invalid_result(owner, name):
            return convert_result(owner, name, result, arguments[0] if arguments else None)

    setattr(owner, name, call_method)


def _validate_result(
    validator: Callable[[Any, Any], None], owner: type, name: str, result: Any, argument: Any
) -> Any:
    validator(result, argument)
    return result


def _validate_sections(owner: type, name: str, sections: Any, _: object) -> Any:
    """Return `sections`, validated. An iterator stays lazy, so that a report keeps the sections it yields."""
    validate_type(sections, Iterable, "an iterable of `Section`s")

    def generate_sections() -> Iterator[Any]:
        for section in sections:
            with locate_invalid_result(owner, name):
                result_validation.validate_section(section)
            yield section

    return generate_sections() if isinstance(sections, Iterator) else list(generate_sections())


def _wrap_load(load: Method, validate_model: Callable[[Any], None]) -> Method:
    """Return a function that calls `load`, and reports a failure at the plugin's line."""

    @functools.wraps(load)
    def call_load(family_class: type, *arguments: Any, **keywords: Any) -> Any:
        """Call `load`, and validate its model."""
        try:
            model = load(family_class, *arguments, **keywords)
        except CORRUPTION_ERRORS as error:
            raise ContractError(
                f"`{family_class.__name__}.load` failed ({describe_exception(error)}): "
                "it must accept what `save` returned, unless the stored model is damaged",
                locate_load_error(error) or locate_definition(load),
            ) from error
        with locate_invalid_result(family_class, "load"):
            validate_model(model)
        return model

    return call_load
