"""The test server with all four APIs. It refuses what Gemini refuses."""

import json
from urllib.parse import urlsplit

from support.anthropic_upstream import AnthropicUpstream
from support.upstream import Answer, event
from support.validators import least_tokens, validate


class GeminiUpstream(AnthropicUpstream):
    def answer(self, request):
        target = urlsplit(request.path)
        method = target.path.rpartition(":")[2]
        if method not in ("generateContent", "streamGenerateContent"):
            return super().answer(request)
        asked = request.json
        try:
            validate("gemini", asked["contents"])
        except (AssertionError, ValueError) as error:
            details = {"code": 400, "message": str(error), "status": "INVALID_ARGUMENT"}
            return Answer(status=400, body={"error": details})

        pieces = _pieces(self.next_answer(asked), asked)
        if method == "generateContent":
            return Answer(body=pieces[0] | pieces[1])
        if "alt=sse" in target.query:
            return Answer(events=list(map(event, pieces)))
        return Answer(body=pieces)


def _pieces(answer, asked):
    """The reply, and then its usage."""
    parts = [{"text": answer.text}] if answer.text else []
    for call in answer.tool_calls or ():
        function = call["function"]
        arguments = json.loads(function["arguments"])
        parts.append({"functionCall": {"name": function["name"], "args": arguments}})
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": least_tokens("gemini", asked["contents"])}
    return [{"candidates": [candidate]}, {"usageMetadata": usage}]
