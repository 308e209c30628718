import gzip

import pytest
from support.upstream import event

from context_mode.formats.streams import EventParser
from context_mode.llm import Delta, Endpoint, ModelError, replies
from context_mode.llm.replies import ResponseReader

ENDPOINT = Endpoint("http://127.0.0.1/v1")
DONE = b"data: [DONE]\n\n"


def delta(finish=None, **fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def assemble(*chunks, headers=None):
    reader = ResponseReader(200, headers or {}, ENDPOINT, asked_to_stream=True)
    deltas = [piece for chunk in chunks for piece in reader.feed(chunk)]
    return deltas, reader.reply()


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000])
def test_events_survive_any_split(line_end, size):
    text = "\ufeffdata: 订单\u2028号\n\n: ping\n\nevent: x\ndata:a\ndata: b\n\n"
    stream = text.replace("\n", line_end).encode()
    parser = EventParser()
    events = []
    for start in range(0, len(stream), size):
        events += parser.feed(stream[start : start + size])
    assert events == ["订单\u2028号", "a\nb"]


def test_a_stream_becomes_a_message_with_usage():
    deltas, reply = assemble(
        event({"choices": []}),
        delta(role="assistant", content=None, reasoning_content="Hm"),
        delta(role="assistant", content="Hel"),
        delta("stop", content="lo"),
        event({"choices": [], "usage": {"prompt_tokens": 9}}),
        DONE,
    )
    assert deltas == [Delta(reasoning="Hm"), Delta("Hel"), Delta("lo")]
    assert reply.message == {
        "role": "assistant",
        "content": "Hello",
        "reasoning_content": "Hm",
    }
    assert (reply.usage, reply.finish_reason) == ({"prompt_tokens": 9}, "stop")


def test_interleaved_calls_keep_their_signatures():
    signature = {"google": {"thought_signature": "c2ln"}}
    _, reply = assemble(
        delta(
            tool_calls=[
                {
                    "index": 0,
                    "id": "a",
                    "function": {"name": "f"},
                    "extra_content": signature,
                }
            ]
        ),
        delta(
            tool_calls=[
                {
                    "index": 1,
                    "id": "b",
                    "type": "function",
                    "function": {"name": "g", "arguments": "{"},
                }
            ]
        ),
        delta(
            tool_calls=[
                {"index": 0, "id": "", "function": {"name": "", "arguments": "{}"}}
            ]
        ),
        delta("tool_calls", tool_calls=[{"index": 1, "function": {"arguments": "}"}}]),
    )
    assert reply.message["tool_calls"] == [
        {
            "id": "a",
            "type": "function",
            "function": {"name": "f", "arguments": "{}"},
            "extra_content": signature,
        },
        {"id": "b", "type": "function", "function": {"name": "g", "arguments": "{}"}},
    ]


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_calls_without_their_own_index_are_told_apart_by_id(index):
    calls = [
        {"id": name, "function": {"name": name, "arguments": "{}"}, **index}
        for name in "ab"
    ]
    _, reply = assemble(*(delta(tool_calls=[call]) for call in calls), DONE)
    assert [call["function"] for call in reply.message["tool_calls"]] == [
        call["function"] for call in calls
    ]


def test_reasoning_details_are_joined_with_their_signature():
    parts = [{"text": "a"}, {"text": "b"}, {"signature": "s"}]
    _, reply = assemble(
        *(delta(reasoning_details=[{"index": 0, **part}]) for part in parts),
        delta("stop", content="x"),
    )
    assert reply.message["reasoning_details"] == [
        {"index": 0, "text": "ab", "signature": "s"}
    ]


def test_an_emoji_split_between_events_comes_out_whole():
    deltas, reply = assemble(delta(content="a\ud83d"), delta("stop", content="\ude00"))
    assert [piece.text for piece in deltas] == ["a", "😀"]
    assert reply.text == "a😀"


def test_the_last_event_needs_no_blank_line():
    assert assemble(delta(content="a"), DONE.strip())[1].text == "a"


@pytest.mark.parametrize(
    ("chunks", "kind"),
    [
        ([], "empty"),
        ([DONE], "empty"),
        ([delta("stop", content=" ")], "empty"),
        ([delta("length", reasoning="thinking")], "empty"),
        ([delta("content_filter")], "refused"),
        ([delta(content="half")], "broken"),
        ([delta(content="half"), b'data: {"choi'], "broken"),
        ([delta("error", content="half")], "broken"),
        (
            [
                delta(content="half"),
                event({"object": "error", "message": "crashed"}),
                DONE,
            ],
            "server",
        ),
        ([b'error: {"message": "exceeds the available context size"}\n\n'], "overflow"),
    ],
)
def test_a_stream_without_a_whole_answer_is_an_error(chunks, kind):
    with pytest.raises(ModelError) as caught:
        assemble(*chunks)
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"", "empty"),
        (b'{"choices": []}', "empty"),
        (b'{"choices": [{"message": {"content": 5}}]}', "empty"),
        (b"<html>", "malformed"),
        (b"[1]", "malformed"),
        (b'{"error": "crashed"}', "server"),
    ],
)
def test_a_body_without_an_answer_is_an_error(body, kind):
    reader = ResponseReader(200, {}, ENDPOINT)
    reader.feed(body)
    with pytest.raises(ModelError) as caught:
        reader.reply()
    assert caught.value.kind == kind


def test_a_compressed_stream_is_read_byte_by_byte():
    packed = gzip.compress(delta(content="Hello") + DONE)
    chunks = [bytes([byte]) for byte in packed]
    deltas, reply = assemble(*chunks, headers={"content-encoding": "gzip"})
    assert deltas == [Delta("Hello")]
    assert reply.text == "Hello"


@pytest.mark.parametrize(
    ("body", "words"),
    [(b"not gzip", "decompressed"), (gzip.compress(b" " * 5000), "over 1,000 bytes")],
    ids=["damaged", "too long"],
)
def test_a_body_that_cannot_be_read_ends_the_reading(monkeypatch, body, words):
    monkeypatch.setattr(replies, "MAX_RESPONSE_BYTES", 1000)
    reader = ResponseReader(200, {"content-encoding": "gzip"}, ENDPOINT)
    reader.feed(body)
    assert reader.done
    with pytest.raises(ModelError, match=words):
        reader.reply()


def test_content_that_opens_in_blocks_and_goes_on_in_strings_is_whole():
    def text(words):
        return {"type": "text", "text": words}

    def thinking(words):
        return {"type": "thinking", "thinking": [text(words)]}

    deltas, reply = assemble(
        delta(content=[thinking("Let me ")]),
        delta(content=[thinking("see."), text("It ")]),
        delta("stop", content="is 4."),
    )
    assert deltas == [Delta("It "), Delta("is 4.")]
    assert reply.message["content"] == [thinking("Let me see."), text("It is 4.")]
