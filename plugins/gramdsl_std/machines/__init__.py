"""This package has machines that accept or rewrite strings, without probabilities."""
