"""Recognises a tool's result that a harness sends as a user message.

Such a harness has the model write its action in the text of a reply. It runs that, and
reports what came of it in the user's place.
"""

import json
import re

from context_mode.messages.message import Call, Message, Report
from context_mode.messages.values import as_json
from context_mode.strategies.tool_output.shrink import patterns
from context_mode.text.own_words import own_words, result_mark

_UNNAMED = "action"

# Without an action that we can read, a shorter text after "Observation:" is more likely
# a person's remark. More takes the first results of an unknown harness for requests.
_SHORTEST_UNASKED = 200
# Cline passes on what the user answered as a result, within this many characters.
_ANSWER_REACH = 500

_RESULT_TAG = re.compile(
    r"<(tool[_-](?:response|result|output)|function_results?|observation)\b[^<>]*+>"
)
_USERS_ANSWER = re.compile(r"^<(?:answer|feedback|user_message|task)>$", re.MULTILINE)
_NAMING_MARK = re.compile(r"\[(?P<name>[\w.-]+)(?: (?:for |to )?(?P<subject>.*))?\] ")
_REFUSED_ACTION = patterns.compiled("refused_action")
_SURROUNDINGS = "\n<environment_details>"

_TAGGED_JSON = re.compile(r"<tool_call>\s*+(?=\{)")
_FUNCTION_TAG = re.compile(r'<(?:function=|invoke name=")(?P<name>[\w.-]+)"?>')
_PARAMETER_TAG = re.compile(r'<parameter(?:=| name=")(?P<name>[\w.-]+)"?>')
_TOOL_TAG = re.compile(r"^<(?P<name>\w+)>\s*+(?=<\w+>)", re.MULTILINE)
_CHILD_TAG = re.compile(r"<(?P<name>\w+)>")
_ACTION_LINE = re.compile(
    r"^Action(?: \d+)?: *+(?P<name>[\w.-]+)(?:\s*+Action Input:)?(?P<arguments>.*)",
    re.MULTILINE | re.DOTALL,
)
_FENCE = re.compile(r"^```(?P<name>\w*+) *+\r?\n(?P<code>.*?)^```", re.M | re.DOTALL)


def read_report(message: Message, reply: str, before: Message) -> Report | None:
    """Return what a user message reports, if it is only the result of a reply's action.

    `before` is the message before that reply.
    """
    text = message.own_text
    if _REFUSED_ACTION.match(text):
        if before.results:
            return None  # this harness has real results, so here it speaks as the user
        return Report(_action(reply, "") or _unnamed_action(reply), "", text, "")

    frame = _frame(text)
    if frame is None or _USERS_ANSWER.search(text, 0, _ANSWER_REACH):
        return None
    opening, closing = frame
    call = _action(reply, opening.strip())
    if call is None:
        if not (before.report or _is_machine_made(text)):
            return None
        call = _unnamed_action(reply)
    return Report(call, opening, text[len(opening) : len(text) - len(closing)], closing)


def _frame(text: str) -> tuple[str, str] | None:
    """Return what stands before and after a result, or None if the text is none."""
    start = len(text) - len(text.lstrip())
    if tag := _RESULT_TAG.match(text, start):
        end = text.rfind(f"</{tag[1]}>")
        if end < 0:
            return text[: tag.end()], ""
        _, _, after = text[end:].partition(">")
        if own_words(after).strip():
            return None
        return text[: tag.end()], text[end:]

    mark = result_mark().match(text, start)
    if mark is None:
        return None
    opening = ""  # an exit code is a part of the result
    if mark[0].endswith((":", "：")):
        opening = text[: mark.end()]
    end = text.rfind(_SURROUNDINGS, len(opening))
    if end < 0:
        return opening, ""
    return opening, text[end:]


def _is_machine_made(text: str) -> bool:
    """Tell whether a text with a result's mark is unlikely to be a person's."""
    text = text.strip()
    if text.startswith(("[", "<")):
        return True
    return len(text) >= _SHORTEST_UNASKED and not text.endswith(("?", "？"))


def _action(reply: str, opening: str) -> Call | None:
    """Return the action that a reply asks for, as a call."""
    mark = _NAMING_MARK.match(opening)
    if mark is None:
        return _json_call(reply) or _tagged_call(reply) or _plain_call(reply)
    call = _tagged_call(reply, mark["name"])
    return call or Call("", mark["name"], mark["subject"] or "", free_text=True)


def _unnamed_action(reply: str) -> Call:
    """Return a call that stands for whatever a reply asked for."""
    return Call("", _UNNAMED, " ".join(reply.split()), free_text=True)


def _json_call(reply: str) -> Call | None:
    """Read `<tool_call>{"name": …, "arguments": …}`, as Hermes and Qwen write it."""
    tag = _TAGGED_JSON.search(reply)
    if tag is None:
        return None
    try:
        fields, _ = json.JSONDecoder().raw_decode(reply, tag.end())
    except (ValueError, RecursionError):
        return None
    return _call(str(fields.get("name", _UNNAMED)), fields.get("arguments", {}))


def _tagged_call(reply: str, name: str | None = None) -> Call | None:
    """Read a call with a tag for each argument, as Cline and OpenHands ask for."""
    if function := _FUNCTION_TAG.search(reply):
        arguments = _tagged_values(reply[function.end() :], _PARAMETER_TAG, "parameter")
        return _call(function["name"], arguments)
    for tag in _TOOL_TAG.finditer(reply):
        if name in (None, tag["name"]):
            inside, _, _ = reply[tag.end() :].partition(f"</{tag['name']}>")
            return _call(tag["name"], _tagged_values(inside, _CHILD_TAG))
    return None


def _tagged_values(
    text: str, opening: re.Pattern[str], closing: str | None = None
) -> dict[str, str]:
    """Return the text in each tag. Its own name closes it, unless `closing` does."""
    values: dict[str, str] = {}
    place = 0
    while tag := opening.search(text, place):
        end = text.find(f"</{closing or tag['name']}>", tag.end())
        if end < 0:
            break
        values.setdefault(tag["name"], text[tag.end() : end].strip())
        place = end
    return values


def _plain_call(reply: str) -> Call | None:
    """Read ReAct's "Action:" line, or else the last block of code."""
    if line := _ACTION_LINE.search(reply):
        return Call("", line["name"], line["arguments"].strip(), free_text=True)
    blocks = _FENCE.findall(reply)
    if not blocks:
        return None
    language, code = blocks[-1]
    return Call("", language or _UNNAMED, code.strip(), free_text=True)


def _call(name: str, arguments: object) -> Call:
    return Call("", name, as_json(arguments))
