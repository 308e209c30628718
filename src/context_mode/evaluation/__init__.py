"""Measuring context-mode on a conversation: `trials` for what comes back, and `replay` for what it costs."""
