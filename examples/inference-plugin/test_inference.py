import gramdsl_inference
import numpy as np

from gramdsl.api import Dataset, Work
from gramdsl.conformance import check_plugin, check_sampler


def test_it_conforms():
    check_plugin(gramdsl_inference)


def test_the_chain_samples_the_posterior():
    check_sampler(gramdsl_inference.Independence(), current=lambda state: state["nodes"][: state["size"][0]])


def test_a_unigram_model_counts():
    model = gramdsl_inference.Unigram(extra=0).prepare(Dataset.of(["aab", "a"]))(Work(seed=0, threads=1))
    scores = model.log_probabilities(Dataset.of(["ba", "", "c"]))
    assert np.allclose(np.exp(scores), [1 / 6 * 3 / 6 * 2 / 6, 2 / 6, 0])
