"""A real model's answers to an evaluation's prompts."""

import time

from context_mode.formats import CHAT, ProviderCodec
from context_mode.formats.exports.builder import ChatBuilder
from context_mode.llm import ModelClient, ModelError, encode
from context_mode.messages.values import Payload

_ATTEMPTS = 3
_LONGEST_WAIT = 60.0  # seconds
# These failures may pass, and must not cost a long run all its answers.
_TEMPORARY_FAILURES = ("rate", "server", "broken")


class Answerer:
    """Asks a model. A prompt that comes up again is not paid for twice."""

    def __init__(
        self, client: ModelClient, model: str | None, max_tokens: int | None = None
    ) -> None:
        self._client = client
        self._model = model
        self._max_tokens = max_tokens
        self._answers: dict[bytes, str] = {}

    def __call__(self, prompt: list[Payload]) -> str:
        key = encode(prompt)
        if key not in self._answers:
            # Some servers leave a model's thinking in its answer.
            _, _, answer = self._ask(prompt).rpartition("</think>")
            self._answers[key] = answer.strip()
        return self._answers[key]

    def _ask(self, prompt: list[Payload]) -> str:
        attempt = 1
        while True:
            try:
                reply = self._client.complete(
                    prompt, self._model, max_tokens=self._max_tokens
                )
                return reply.text
            except ModelError as error:
                if error.kind == "empty":
                    return ""
                if error.kind not in _TEMPORARY_FAILURES or attempt == _ATTEMPTS:
                    raise
                wait = attempt if error.retry_after is None else error.retry_after
            time.sleep(min(_LONGEST_WAIT, wait))
            attempt += 1


def as_chat(prompt: list[Payload], codec: ProviderCodec) -> list[Payload]:
    """Return a prompt's texts, calls and results as the chat that the server takes."""
    if codec is CHAT:
        return prompt
    builder = ChatBuilder()
    for message in map(codec.read, prompt):
        for result in message.results:
            builder.add_result(result.text, result.call_id)
        if message.role == "system":
            builder.add_system(message.text)
        elif message.role == "user":
            builder.add_user([message.text])
        elif message.role == "assistant":
            builder.extend_reply(message.text)
        for call in message.calls:
            builder.add_call(call.name, call.arguments, call.id)
    return builder.finish().messages
