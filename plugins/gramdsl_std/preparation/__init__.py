"""The steps that follow `then` in a spec. Each works on whole arrays."""
