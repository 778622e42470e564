"""Algorithms that several families share: EM, smoothing, chart parsing and convergence diagnostics."""
