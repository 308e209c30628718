"""Decide what goes into each prompt of a long LLM conversation."""
