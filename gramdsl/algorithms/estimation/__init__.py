"""Parameter estimation for models that consist of probability tables: EM, criteria and smoothing."""
