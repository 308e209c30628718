"""Finds the user's standing instructions and constraints, and follows their changes."""

from context_mode.memory.rules.book import Rule, RuleBook

__all__ = ["Rule", "RuleBook"]
