"""What each step does: a function from its settings and inputs to its outputs, all values."""
