"""Each provider's API: what it refuses, how it counts, and how it streams a reply.

None of this uses the codecs. A rule that is broken raises AssertionError.
"""

import hashlib
import json
from itertools import pairwise

from support import anthropic_upstream, responses
from support.prompts import check_pairs, count
from support.upstream import Answer, event, tool_call
from support.validators import check_types, least_tokens, unmarked, validate

_MOST_MARKERS = 4


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _count_markers(asked, field):
    return json.dumps(asked).count(f'"{field}":')


class API:
    history_field = "messages"
    ratio = 1.0  # of its tokenizer to o200k_base

    def history(self, asked):
        return asked[self.history_field]

    def size(self, asked):
        apart = ("system", "instructions", "systemInstruction", "tools")
        fixed = [{"content": json.dumps(asked.get(name) or "")} for name in apart]
        tokens = least_tokens(self.name, [*fixed, *self.history(asked)])
        return int(self.ratio * tokens)

    def has_tools(self, asked):
        return bool(asked.get("tools"))

    def error(self, message):
        error = {"type": "invalid_request_error", "message": message}
        return Answer(status=400, body={"type": "error", "error": error})


class Messages(API):
    name = "anthropic"
    ratio = 1.5

    def check(self, asked):
        messages = asked["messages"]
        validate("anthropic", messages)
        markers = _count_markers(asked, "cache_control")
        assert markers <= _MOST_MARKERS, f"{markers} blocks have cache_control"
        for place, message in enumerate(messages):
            for block in message.get("content") or ():
                if isinstance(block, dict) and block["type"] == "thinking":
                    is_valid = block["signature"] == self._signature(asked, place)
                    assert is_valid, f"messages.{place}: bound to another conversation"

    def overflow(self, size, window):
        return self.error(f"prompt is too long: {size} tokens > {window} maximum")

    def reply(self, asked, number, text, calls):
        signature = self._signature(asked, len(asked["messages"]))
        content = [{"type": "text", "text": text}]
        if asked.get("thinking", {}).get("type") in ("adaptive", "enabled"):
            thought = {"type": "thinking", "thinking": "Let me see."}
            content.insert(0, thought | {"signature": signature})
        for place, (name, arguments) in enumerate(calls):
            id = f"toolu_{number}_{place}"
            content.append(
                {"type": "tool_use", "id": id, "name": name, "input": arguments}
            )
        message = {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": asked["model"],
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": self.size(asked), "output_tokens": 40},
        }
        if asked.get("stream"):
            return Answer(events=anthropic_upstream._events(message))
        return Answer(body=message)

    def _signature(self, asked, length):
        """It covers the system prompt, the loaded tools, and the earlier messages."""
        tools = [each for each in asked.get("tools", ()) if "defer_loading" not in each]
        covered = [asked.get("system"), tools, asked["messages"][:length]]
        return _digest(unmarked(covered))


class Responses(API):
    name = "responses"
    history_field = "input"

    def size(self, asked):
        declared = [item.get("tools") for item in asked["input"]]
        return super().size(asked) + count(json.dumps(list(filter(None, declared))))

    def has_tools(self, asked):
        return any(each.get("tools") for each in [asked, *asked["input"]])

    def check(self, asked):
        items = asked["input"]
        waiting = set()
        for item, following in pairwise([*items, {}]):
            kind = item.get("type", "message")
            if kind == "reasoning":
                assert item["encrypted_content"].startswith("sealed"), "bad reasoning"
                is_reply = following.get("role") == "assistant"
                assert is_reply, "reasoning was parted from the item after it"
            elif kind.endswith("_call"):
                waiting.add(item["call_id"])
            elif kind.endswith("_call_output"):
                assert item["call_id"] in waiting, "an output without its call"
                waiting.remove(item["call_id"])
            elif item.get("role") == "user":
                assert not waiting, "a call without its output"
        assert not waiting, "a call without its output"
        ids = [item["id"] for item in items if item.get("id")]
        assert len(ids) == len(set(ids)), "two items have one id"
        markers = _count_markers(asked, "prompt_cache_breakpoint")
        assert markers <= _MOST_MARKERS, f"{markers} cache breakpoints"

    def overflow(self, size, window):
        return self.error(
            f"Input tokens exceed the configured limit of {window} tokens. "
            f"Your messages resulted in {size} tokens."
        )

    def reply(self, asked, number, text, calls):
        reasoning = {
            "type": "reasoning",
            "id": f"rs_{number}",
            "summary": [],
            "encrypted_content": f"sealed{number}" + "x" * 400,
        }
        message = {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }
        output = [reasoning, message]
        for place, (name, arguments) in enumerate(calls):
            id = f"{number}_{place}"
            call = {"name": name, "call_id": f"call_{id}", "status": "completed"}
            if isinstance(arguments, str):
                call |= {"type": "custom_tool_call", "id": f"ctc_{id}"}
                call["input"] = arguments
            else:
                call |= {"type": "function_call", "id": f"fc_{id}"}
                call["arguments"] = json.dumps(arguments)
            output.append(call)
        size = self.size(asked)
        response = {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 0,
            "model": asked["model"],
            "status": "completed",
            "output": output,
            "usage": {
                "input_tokens": size,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": 40,
                "output_tokens_details": {"reasoning_tokens": 10},
                "total_tokens": size + 40,
            },
        }
        return Answer(events=responses._events(response))


class ChatCompletions(API):
    name = "chat"

    def check(self, asked):
        check_pairs(asked["messages"])
        check_types("chat", asked["messages"])

    def overflow(self, size, window):
        return self.error(
            f"This model's maximum context length is {window} tokens. However, your "
            f"messages resulted in {size} tokens."
        )

    def reply(self, asked, number, text, calls):
        tool_calls = [
            tool_call(name, f"call_{number}_{place}", **arguments)
            for place, (name, arguments) in enumerate(calls)
        ]
        size = self.size(asked)
        usage = {"prompt_tokens": size, "completion_tokens": 40}
        return Answer(text, tool_calls=tool_calls, usage=usage)


class GenerateContent(API):
    name = "gemini"
    history_field = "contents"

    def check(self, asked):
        validate("gemini", asked["contents"])
        for content in asked["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            is_signed = not calls or calls[0].get("thoughtSignature")
            assert is_signed, "Function call is missing a thought_signature"

    def error(self, message):
        error = {"code": 400, "status": "INVALID_ARGUMENT", "message": message}
        return Answer(status=400, body={"error": error})

    def overflow(self, size, window):
        return self.error(
            f"The input token count ({size}) exceeds the maximum number of tokens "
            f"allowed ({window})."
        )

    def reply(self, asked, number, text, calls):
        parts = [{"functionCall": {"name": name, "args": args}} for name, args in calls]
        if parts:
            parts[0]["thoughtSignature"] = _digest(number)
        content = {"role": "model", "parts": [{"text": text}, *parts]}
        response = {
            "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {
                "promptTokenCount": self.size(asked),
                "candidatesTokenCount": 40,
            },
        }
        # Only the agent's own turns are streamed. Its side requests want JSON.
        if self.has_tools(asked):
            return Answer(events=[event(response)])
        return Answer(body=response)


# By how the path ends.
ROUTES = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": ChatCompletions(),
    ":generateContent": GenerateContent(),
    ":streamGenerateContent": GenerateContent(),
}
