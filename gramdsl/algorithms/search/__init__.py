"""The search over structures that every family fitted by EM shares."""
