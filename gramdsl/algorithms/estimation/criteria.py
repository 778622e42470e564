"""Information criteria."""

import math

from gramdsl.data.dataset import Dataset


def compute_criteria(log_likelihood: float, parameter_count: int, data: Dataset) -> dict[str, float]:
    """Return the `log_likelihood`, `parameters`, `bic` and `aic` entries of a model's summary.

    The sample size of BIC is the number of tokens in `data`. Lower values of BIC and AIC are better.
    """
    # A caller may pass NumPy scalars, which are not JSON-serializable.
    log_likelihood, parameter_count = float(log_likelihood), int(parameter_count)
    return {
        "log_likelihood": log_likelihood,
        "parameters": parameter_count,
        "bic": parameter_count * math.log(max(data.tokens, 2)) - 2 * log_likelihood,
        "aic": 2 * parameter_count - 2 * log_likelihood,
    }
