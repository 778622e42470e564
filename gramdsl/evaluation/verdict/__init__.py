"""The verdict: whether the language behind the data is finite, regular or neither."""

from gramdsl.evaluation.verdict.decision import Verdict, decide_verdict

__all__ = ["Verdict", "decide_verdict"]
