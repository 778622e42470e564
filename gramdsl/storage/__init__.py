"""This package reads and writes run directories and checkpoints, in the formats of docs/runs.md."""
