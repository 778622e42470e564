"""The `pcfg` family: probabilistic context-free grammars."""
