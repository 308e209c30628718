"""The APIs that the proxy fits: what it must know of each, beyond the codec."""

import re
from dataclasses import dataclass

from starlette.types import Scope

from context_mode.formats import CODECS, ProviderCodec
from context_mode.server.errors import APIError
from context_mode.server.responses import sse_event

_ANTHROPIC_PATH = re.compile(r"/v1/messages(/|$)")
_GEMINI_PATH = re.compile(
    r"/v1(alpha|beta)/|/v1/.*:(generateContent|streamGenerateContent|countTokens)$"
)
_OPENAI_PATH = re.compile(r"/v1/(chat/completions|responses)(/|$)")


@dataclass(frozen=True, slots=True)
class API:
    codec: ProviderCodec
    provider: str
    user_fields: tuple[str, ...] = ()  # where a request names its user
    history_is_optional: bool = False  # a prompt that the provider holds may do

    def error_event(self, error: APIError) -> bytes:
        """Return the event with which a stream in this API reports a failure."""
        event = sse_event(error.body_for(self.provider))
        if self.provider == "anthropic":
            return b"event: error\n" + event
        return event


_OPENAI_USER = ("user", "safety_identifier")

CHAT_COMPLETIONS = API(CODECS["chat"], "openai", _OPENAI_USER)
RESPONSES = API(CODECS["responses"], "openai", _OPENAI_USER, history_is_optional=True)
MESSAGES = API(CODECS["anthropic"], "anthropic", ("metadata.user_id",))
GENERATE_CONTENT = API(CODECS["gemini"], "gemini")


def provider_of(scope: Scope) -> str:
    """Return the provider whose API a request is in. Our own routes follow OpenAI's."""
    path = scope["path"]
    if _ANTHROPIC_PATH.match(path):
        return "anthropic"
    if _GEMINI_PATH.match(path):
        return "gemini"
    if _OPENAI_PATH.match(path) or not path.startswith("/v1/"):
        return "openai"
    # All three have routes such as /v1/models, so only the SDK's headers can tell.
    names = {name for name, _ in scope["headers"]}
    if b"anthropic-version" in names:
        return "anthropic"
    if names & {b"x-goog-api-key", b"x-goog-api-client"}:
        return "gemini"
    return "openai"
