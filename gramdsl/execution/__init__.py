"""A family's budget, the tasks and jobs that spend it, and the checkpoint state from which they resume."""
