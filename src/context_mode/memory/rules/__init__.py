"""Finds the user's standing instructions and constraints, and follows their changes."""

from context_mode.memory.rules.book import RuleBook
from context_mode.memory.rules.shelf import Rule

__all__ = ["Rule", "RuleBook"]
