"""Learning a deterministic automaton by merging the states of a prefix tree."""
