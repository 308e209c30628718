"""`plan` inside other frameworks. Each adapter is a module of its own, which alone imports its framework."""
