"""A history as the files that other products export."""

import json

from support import exports

from benchmarks.interfaces.history import Message

_CONVERSATION_MESSAGES = 20


def chatgpt_export(history: list[Message]) -> str:
    """Return the history as many short conversations."""
    conversations = []
    for start in range(0, len(history), _CONVERSATION_MESSAGES):
        part = history[start : start + _CONVERSATION_MESSAGES]
        messages = [
            exports.chatgpt_message(message["role"], message["content"], 60 * number)
            for number, message in enumerate(part, start)
        ]
        conversations.append(exports.chatgpt(messages, id=f"from-{start}"))
    return json.dumps(conversations)


def claude_code_log(history: list[Message]) -> str:
    """Return the history as one session."""
    return exports.as_lines(
        exports.code_record(number, each["role"], [exports.text(each["content"])])
        for number, each in enumerate(history)
    )
