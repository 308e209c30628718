"""A server that plays the model in the scripted task, and keeps what it was sent."""

import json
import threading
from typing import NamedTuple

import zstandard
from clients import apis, task
from support.upstream import Upstream, failure

KEY = "made-up-key"
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
# One answer serves for a title, and for each of Gemini CLI's questions to a model.
_SIDE_ANSWER = json.dumps(
    {
        "title": "Log audit",
        "complexity_reasoning": "Many steps.",
        "complexity_score": 90,
        "unproductive_state_analysis": "Each step reads a new log.",
        "unproductive_state_confidence": 0,
    }
)


class Received(NamedTuple):
    """A request of the agent's main loop."""

    body: dict
    history: list
    size: int  # as the provider counts


class Provider(Upstream):
    def __init__(self, agent, window):
        super().__init__()
        self.received = []
        self.side_requests = 0  # such as for a title
        self.faults = []
        self._lock = threading.Lock()
        self._agent = agent
        self._limit = window
        self._steps = task.steps()

    def answer(self, request):
        if request.headers.get("content-encoding") == "zstd":
            request.body = (
                zstandard.ZstdDecompressor().stream_reader(request.body).read()
            )
        # A title is asked for beside the first step, and the SDKs' types are checked
        # by validators that two threads can't use at first.
        with self._lock:
            return self._answer(request)

    def _answer(self, request):
        path = request.path.split("?")[0]
        found = [api for end, api in apis.ROUTES.items() if path.endswith(end)]
        if request.method != "POST" or not found:
            return failure(404, "There is no such route.")
        (api,) = found
        asked = request.json
        try:
            keys = [request.headers.get(name, "") for name in _KEY_HEADERS]
            assert any(key.endswith(KEY) for key in keys), "the key did not arrive"
            api.check(asked)
        except (AssertionError, ValueError) as error:
            # Gemini CLI's own check for loops sends a call without its result.
            if api.has_tools(asked) or api.name != "gemini":
                self.faults.append(f"request {len(self.received)}: {error}")
            return api.error(str(error))
        size = api.size(asked)
        if size > self._limit:
            self.faults.append(f"request {len(self.received)}: {size} tokens")
            return api.overflow(size, self._limit)

        if not api.has_tools(asked):
            self.side_requests += 1
            return api.reply(asked, 0, _SIDE_ANSWER, [])
        self.received.append(Received(asked, api.history(asked), size))
        number = len(self.received)
        if number > task.STEPS:
            return api.reply(asked, number, task.DONE, [])
        step = self._steps[number - 1]
        calls = [getattr(self._agent, tool)(*rest) for tool, *rest in step.calls]
        return api.reply(asked, number, f"On to step {number}.", calls)
