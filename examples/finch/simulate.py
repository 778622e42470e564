"""This script simulates the tutorial's annotations: Audacity label tracks of the bird in source.gram."""

import random
from pathlib import Path

import gramdsl

DIRECTORY = Path(__file__).parent
BOUTS_PER_RECORDING = 80
NOISE_PROBABILITY = 0.1
MEAN_DURATIONS = {"intro": 0.05, "buzz": 0.14, "trill": 0.09, "whistle": 0.21, "sweep": 0.16, "chip": 0.04}


def write_recording(path: Path, seed: int) -> None:
    """Write a label track to `path`: bouts separated by silences, some of which contain cage noise."""
    generator = random.Random(seed)
    bouts = gramdsl.Spec.read(DIRECTORY / "source.gram").model().sample(BOUTS_PER_RECORDING, seed=seed)
    lines = []
    start = 0.0
    for bout in bouts:
        start += generator.uniform(4, 40)
        labels = list(bout)
        if generator.random() < NOISE_PROBABILITY:
            labels.insert(generator.randrange(len(labels)), "noise")
        for label in labels:
            end = start + MEAN_DURATIONS.get(label, 0.1) * generator.uniform(0.85, 1.15)
            lines.append(f"{start:.6f}\t{end:.6f}\t{label}\n")
            start = end + generator.uniform(0.02, 0.08)
    path.write_text("".join(lines))


if __name__ == "__main__":
    write_recording(DIRECTORY / "day1.txt", seed=1)
    write_recording(DIRECTORY / "day2.txt", seed=2)
    write_recording(DIRECTORY / "day3.txt", seed=3)
    write_recording(DIRECTORY / "retest.txt", seed=4)
