"""Calls to model servers, in OpenAI's chat format or in Anthropic's.

`transport` makes every connection, and is imported at the first call. `bodies` writes
what is sent, and `replies` reads what comes back, both without I/O.
"""

from context_mode.formats.overflow import Overflow
from context_mode.formats.replies import Delta, Reply
from context_mode.llm.bodies import encode
from context_mode.llm.endpoint import Endpoint
from context_mode.llm.failures import ModelError
from context_mode.llm.model import ModelClient
from context_mode.llm.windows import probe

__all__ = [
    "Delta",
    "Endpoint",
    "ModelClient",
    "ModelError",
    "Overflow",
    "Reply",
    "encode",
    "probe",
]
