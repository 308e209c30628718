"""Gemini's generateContent.

Its REST API and its Python SDK name fields in camelCase and in snake_case. Both are
read, and what is written follows what was given.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from context_mode.formats.blocks import arguments_like, media_kind
from context_mode.formats.provider import (
    Body,
    ProviderCodec,
    RequestFields,
    ShapeError,
    TokenCounts,
    count_at,
)
from context_mode.formats.streams import parse_json
from context_mode.messages.message import (
    Call,
    Content,
    Media,
    Message,
    Opaque,
    Origin,
    Part,
    Result,
    Role,
    Text,
)
from context_mode.messages.origins import origin_of, role_with_results
from context_mode.messages.pairing import ShapeRules
from context_mode.messages.values import Payload, as_json, is_objects, listed, plain

# The API has no system role. A conversation takes one, and sends it apart.
_ROLES: dict[str | None, Role] = {
    None: "user",
    "user": "user",
    "function": "user",
    "tool": "user",
    "model": "assistant",
    "system": "system",
}


class GeminiCodec(ProviderCodec):
    name = "gemini"
    title = "Gemini's format"
    expected = (
        'an object with a "role" (user or model) and "parts", each of which has a '
        '"text", a "functionCall", a "functionResponse" or media, and no "type"'
    )
    history_field = "contents"
    system_apart = True
    takes_plain_text = False
    takes_bytes = True
    shape = ShapeRules(reply_spans_messages=True, results_together=True)

    def check(self, payload: Payload) -> Payload:
        role = payload.get("role")
        if not isinstance(role, str | None) or role not in _ROLES:
            raise ShapeError(f'"role" is {role!r:.60}')
        if payload.get("content") or not is_objects(payload.get("parts")):
            raise ShapeError('its content must be in "parts", as a list of objects')
        for part in payload["parts"]:
            _check_part(part, _ROLES[role])
        return payload

    def compose(self, role: str, content: object, fields: Payload) -> Payload:
        if role == "assistant":
            role = "model"
        if isinstance(content, str):
            content = [{"text": content}]
        return {"role": role, "parts": content, **fields}

    def read(self, payload: Payload) -> Message:
        role = _ROLES[payload.get("role")]
        parts = tuple(_read_part(part, role) for part in payload["parts"])
        if any(isinstance(part, Result) for part in parts):
            role = role_with_results(parts)
        return Message(role, parts, payload)

    def write(self, message: Message) -> Payload:
        roles = {"assistant": "model", "system": "system"}
        payload = self.fields_of(message, roles.get(message.role, "user"))
        if payload.get("role") in ("function", "tool") and not message.results:
            payload["role"] = "user"
        payload["parts"] = [_write_part(part) for part in message.parts]
        return payload

    def new_result(self, call: Call, text: str) -> Message:
        response = {"name": call.name, "response": {"error": text}}
        if call.id:
            response["id"] = call.id
        key = "functionResponse"
        if call.payload.get("function_call"):
            key = "function_response"
        return self.read({"role": "user", "parts": [{key: response}]})

    def joins_replies(self, first: Message, second: Message) -> bool:
        """A call must come right after the user's turn, and right before its result."""
        return bool(first.calls or second.calls)

    def system_prompt(self, message: Message) -> str:
        texts = [part.text for part in message.parts if isinstance(part, Text)]
        return "\n\n".join(texts)

    def read_request(self, body: Body) -> RequestFields | None:
        config = _config_of(body)
        if _get(config, "cachedContent"):
            return None
        generation = _fields_of(_get(body, "generationConfig")) or config
        tools = listed(config.get("tools") or [], '"tools"')
        for name in ("responseSchema", "responseJsonSchema"):
            if schema := _get(generation, name):
                tools.append(schema)
        instructions = _system_parts(_get(config, "systemInstruction"))
        return RequestFields(
            history=_history_of(body),
            model=body.get("model"),
            instructions="\n".join(map(_instruction_text, instructions)) or None,
            tools=list(map(_schema_of, tools)),
            max_tokens=_get(generation, "maxOutputTokens"),
        )

    def write_request(self, body: Body, history: list[Any], system: Any) -> Payload:
        written = super().write_request(body, history, system)
        if isinstance(body["contents"], str) and history == _history_of(body):
            written["contents"] = body["contents"]
        if system is None:
            return written
        config = _config_of(body)
        key = _key(config, "systemInstruction")
        parts = [*_system_parts(config.get(key)), {"text": system}]
        if "config" in body:
            written["config"] = {**config, key: {"parts": parts}}
        else:
            written[key] = {"parts": parts}
        return written

    def tool(self, name: str, description: str, parameters: Payload) -> Payload:
        declaration = {
            "name": name,
            "description": description,
            "parametersJsonSchema": parameters,
        }
        return {"functionDeclarations": [declaration]}

    def read_usage(self, usage: Payload) -> TokenCounts | None:
        prompt = count_at(usage, _key(usage, "promptTokenCount"))
        if prompt is None:
            return None
        cached = count_at(usage, _key(usage, "cachedContentTokenCount"))
        reply = count_at(usage, _key(usage, "candidatesTokenCount"))
        return TokenCounts(prompt, cached, reply)


GEMINI = GeminiCodec()


@lru_cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def _key(fields: Body, name: str) -> str:
    """Return the spelling of a camelCase name that these fields use."""
    snake = _snake_case(name)
    return snake if fields.get(snake) is not None else name


def _get(fields: Body, name: str) -> Any:
    return fields.get(_key(fields, name))


def _check_part(part: Payload, role: Role) -> None:
    if "type" in part:
        raise ShapeError('one of its parts has a "type"')
    if not isinstance(part.get("text"), str | None):
        raise ShapeError('the "text" of a part must be a string')
    for name, speaker in (("functionCall", "assistant"), ("functionResponse", "user")):
        function = _get(part, name)
        if function is None:
            continue
        if role != speaker:
            raise ShapeError(f"a {name} can't be in a message of the {role}")
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            raise ShapeError(f'a {name} needs a "name"')
        if not is_objects(function.get("parts") or []):
            raise ShapeError(f'the "parts" of a {name} must be a list of objects')


def _read_part(part: Payload, role: Role) -> Part:
    if call := _get(part, "functionCall"):
        arguments = as_json(call.get("args") or {})
        return Call(str(call.get("id") or ""), call["name"], arguments, part)
    if response := _get(part, "functionResponse"):
        return _read_result(part, response)
    return _read_content(part, role)


def _read_content(part: Payload, role: Role) -> Content:
    text = part.get("text")
    if isinstance(text, str) and part.get("thought"):
        return Opaque(text, part)
    if isinstance(text, str):
        return Text(text, origin_of(text, role), part)
    media = _get(part, "inlineData") or _get(part, "fileData")
    if isinstance(media, dict):
        kind = media_kind(_get(media, "mimeType"))
        data = str(media.get("data") or "")
        signed = _get(part, "thoughtSignature") is not None
        return Media(kind, data, payload=part, required=signed)
    said = {name: value for name, value in part.items() if value is not None}
    said.pop(_key(part, "thoughtSignature"), None)
    return Opaque(as_json(said), part)


def _read_result(part: Payload, response: Payload) -> Result:
    body = response.get("response")
    wrapper = _wrapper_of(body)
    text = body[wrapper] if wrapper and body else as_json(body)
    attached = [_read_content(inner, "tool") for inner in response.get("parts") or ()]
    return Result(
        str(response.get("id") or ""),
        (Text(text, Origin.TOOL), *attached),
        part,
        name=response["name"],
        serialized=f"{response['name']} {as_json(body)}",
        final=not _get(response, "willContinue"),
    )


def _wrapper_of(body: object) -> str | None:
    """Return the key of a response that only wraps a text, such as {"output": "…"}."""
    if isinstance(body, dict) and len(body) == 1:
        [(key, value)] = body.items()
        if isinstance(value, str):
            return str(key)
    return None


def _write_part(part: Part) -> Any:
    if isinstance(part, Text):
        return (part.payload or {}) | {"text": part.text}
    if isinstance(part, Call):
        return _write_call(part)
    if isinstance(part, Result):
        return _write_result(part)
    return part.payload


def _write_call(call: Call) -> Payload:
    part: Payload = call.payload
    key = _key(part, "functionCall")
    if not part[key].get("args"):
        return part
    arguments = arguments_like(part[key]["args"], call.arguments)
    return part | {key: part[key] | {"args": arguments}}


def _write_result(result: Result) -> Payload:
    part: Payload = result.payload
    key = _key(part, "functionResponse")
    response = dict(part[key])
    if result.text != _read_result(part, response).text:
        response["response"] = _response_body(result.text, response.get("response"))
    attached = [item.payload for item in result.content if not isinstance(item, Text)]
    if attached:
        response["parts"] = attached
    elif response.get("parts"):
        del response["parts"]
    return part | {key: response}


def _response_body(text: str, original: object) -> Payload:
    """Return a shortened response as the object that it must be."""
    if wrapper := _wrapper_of(original):
        return {wrapper: text}
    body = parse_json(text)
    return body if isinstance(body, dict) else {"output": text}


def _history_of(body: Body) -> list[Any]:
    contents = body.get("contents")
    if isinstance(contents, str):
        return [{"role": "user", "parts": [{"text": contents}]}]
    return listed(contents, '"contents"')


def _config_of(body: Body) -> Body:
    """The SDK's `config` holds what the REST API has at the top of its body."""
    if "config" in body:
        return _fields_of(body["config"])
    return body


def _fields_of(value: Any) -> Body:
    if isinstance(value, Mapping):
        return value
    return {
        name: getattr(value, name) for name in getattr(value, "model_fields_set", ())
    }


def _system_parts(instruction: object) -> list[Any]:
    """Return a system instruction as parts. The SDK also takes strings and lists."""
    if not instruction:
        return []
    given = plain(instruction, encode_bytes=True)
    if isinstance(given, dict) and "parts" in given:
        given = given["parts"] or []
    parts = given if isinstance(given, list) else [given]
    return [{"text": part} if isinstance(part, str) else part for part in parts]


def _instruction_text(part: object) -> str:
    if isinstance(part, dict) and isinstance(part.get("text"), str):
        return str(part["text"])
    return as_json(part)


def _schema_of(tool: Any) -> Any:
    """Return what a tool or a reply's schema costs, when the SDK is to declare it."""
    if isinstance(tool, type) and hasattr(tool, "model_json_schema"):
        return tool.model_json_schema()
    if callable(tool):
        return {
            "name": getattr(tool, "__name__", ""),
            "description": tool.__doc__,
            "parameters": repr(getattr(tool, "__annotations__", "")),
        }
    return tool
