"""The weighted automaton and grammar that families convert to. Nothing here fits a model."""
