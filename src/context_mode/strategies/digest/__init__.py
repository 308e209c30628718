"""The digest, headed "Where things stand": what the work needs from before a cut."""

from context_mode.strategies.digest.choosing import Digest
from context_mode.strategies.digest.lines import Line, Note
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.digest.writing import write

__all__ = ["Digest", "Line", "Note", "Scope", "write"]
