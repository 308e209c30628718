import gzip
import json
from contextlib import ExitStack

import httpx2
import openai
import pytest
from support.serving import talk, until
from support.upstream import Answer, event, failure, tool_call, unused_url

from context_mode.server import limit_tracker, proxied, relayed_reply

ROUTE = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]
WORD = event({"choices": [{"index": 0, "delta": {"content": "Hi"}}]})
DONE = b"data: [DONE]\n\n"


def last_chat(upstream):
    return [request for request in upstream.requests if request.method == "POST"][-1]


def test_a_request_that_fits_goes_on_byte_for_byte(serve, upstream):
    body = (
        b'{ "x": 1.50,\n "model":"m", '
        b'"messages":[{"role":"user","content":"\\ud83d \\u4f60","y":[]}]}'
    )
    headers = {
        "authorization": "Bearer mine",
        "x-trace": "7",
        "x-context-mode": "auto",
        "cookie": "a=b",
    }
    response = serve(budget=500, system="Only for /chat.").post(
        f"{ROUTE}?api-version=1", content=body, headers=headers
    )
    sent = last_chat(upstream)
    assert (sent.body, sent.path) == (body, f"{ROUTE}?api-version=1")
    assert (sent.headers["authorization"], sent.headers["x-trace"]) == (
        "Bearer mine",
        "7",
    )
    assert not {"cookie", "x-context-mode"} & set(sent.headers)
    assert (
        response.headers["x-context-mode-tokens-before"]
        == response.headers["x-context-mode-tokens-after"]
    )


def test_a_history_that_fits_is_not_repaired(serve, upstream):
    history = [
        *HELLO,
        {"role": "assistant", "content": None, "tool_calls": [tool_call("look")]},
        *HELLO,
    ]
    serve(budget=500).complete(history)
    assert upstream.chats[0]["messages"] == history


def test_a_long_request_is_fitted_and_keeps_its_other_fields(serve, upstream):
    response = serve(budget=600).complete(talk(60), seed=7, unknown={"a": [1]})
    sent = upstream.chats[0]
    assert (sent["seed"], sent["unknown"]) == (7, {"a": [1]})
    assert "A-1042" in json.dumps(sent["messages"])
    before, after = (
        int(response.headers[f"x-context-mode-tokens-{when}"])
        for when in ("before", "after")
    )
    assert upstream.count(sent["messages"]) <= after <= 600 < before


def test_a_header_picks_the_mode(serve, upstream):
    client = serve(budget=50_000)
    client.complete(talk(40), {"X-Context-Mode": "summary"})
    assert len(upstream.chats[0]["messages"]) < 20
    assert (
        client.complete(HELLO, {"X-Context-Mode": "tiny"}).json()["error"]["param"]
        == "X-Context-Mode"
    )


def test_the_loaded_window_outranks_the_table(serve, upstream):
    upstream.routes["/v1/models"] = {
        "data": [{"id": "gpt-4o", "meta": {"n_ctx_train": 40960}}]
    }
    upstream.routes["/props"] = {"default_generation_settings": {"n_ctx": 1000}}
    assert (
        serve().complete(talk(60), model="gpt-4o").headers["x-context-mode-budget"]
        == "700"
    )


def test_the_table_is_used_when_the_upstream_is_silent(serve):
    assert (
        serve().complete(HELLO, model="gpt-4").headers["x-context-mode-budget"]
        == "5734"
    )


def test_the_window_is_asked_for_again_once_the_model_is_loaded(serve, upstream):
    client = serve()
    response = client.complete(talk(200), {"X-Context-Mode": "summary"})
    assert response.headers["x-context-mode-budget"] == "unknown"
    assert upstream.chats[0]["messages"] == talk(200)
    upstream.routes["/api/ps"] = {
        "models": [{"name": "test-model:latest", "context_length": 4096}]
    }
    assert client.complete(talk(201)).headers["x-context-mode-budget"] == "2867"


@pytest.mark.parametrize("stream", [False, True])
def test_an_overflow_teaches_the_window(serve, upstream, stream):
    upstream.window = 1000
    client = serve()
    assert client.complete(talk(60), stream=stream).status_code == 200
    assert client.complete(talk(61), stream=stream).status_code == 200
    assert [upstream.count(chat["messages"]) <= 1000 for chat in upstream.chats] == [
        False,
        True,
        True,
    ]
    other = client.complete(HELLO, {"authorization": "Bearer other"})
    assert other.headers["x-context-mode-budget"] == "unknown"


def test_an_overflow_in_a_stream_and_without_numbers_is_retried(serve, upstream):
    upstream.script(
        Answer(events=[event({"error": {"code": "context_length_exceeded"}})])
    )
    assert "OK." in serve().complete(talk(60), stream=True).text
    assert len(upstream.chats[1]["messages"]) < len(talk(60))


def test_a_server_that_counts_more_than_we_do_gets_a_shorter_prompt(serve, upstream):
    upstream.script(
        failure(
            400,
            "request (4200 tokens) exceeds the available context size (4000 tokens)",
        )
    )
    assert serve(window=4000).complete(talk(40)).status_code == 200
    assert upstream.chats[0]["messages"] == talk(40) != upstream.chats[1]["messages"]


def test_there_is_only_one_retry(serve, upstream):
    upstream.default = failure(
        400, "This model's maximum context length is 900 tokens."
    )
    response = serve().complete(talk(60))
    assert (response.status_code, response.json(), len(upstream.chats)) == (
        400,
        upstream.default.body,
        2,
    )


def test_what_the_model_can_read_is_not_refused(serve):
    def words(count):
        return [{"role": "user", "content": "word " * count}]

    client = serve(window=1000)
    assert client.complete(words(750)).status_code == 200
    assert client.complete(HELLO, max_tokens=1000).status_code == 200
    error = client.complete(words(2000)).json()["error"]
    assert error["code"] == "context_length_exceeded"
    assert "1000" in error["message"]


def test_errors_and_other_routes_pass_through(serve, upstream):
    client = serve(budget=500)
    upstream.script(failure(429, "slow down", {"Retry-After": "7"}))
    response = client.complete(HELLO)
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.json() == {"error": {"message": "slow down"}}
    assert client.get("/v1/models").json() == upstream.routes["/v1/models"]
    assert client.post("/v1/files/a%2Fb?x=%20", content=b"\x00raw").status_code == 404
    assert (upstream.requests[-1].path, upstream.requests[-1].body) == (
        "/v1/files/a%2Fb?x=%20",
        b"\x00raw",
    )


def test_an_upstream_that_is_down_or_silent_is_named(serve, upstream):
    error = serve(upstream=unused_url()).complete(HELLO).json()["error"]
    assert error["code"] == "upstream_unreachable"
    assert "--upstream" in error["message"]
    upstream.script(Answer(stall=True))
    assert serve(budget=500, timeout=0.1).complete(HELLO).status_code == 504


def test_a_stream_is_relayed_as_it_comes(serve, upstream):
    events = [
        b": ping\r\n\r\n",
        event({"choices": []}),
        WORD[:9],
        WORD[9:],
        event({"choices": [], "usage": {}}),
        DONE,
    ]
    upstream.script(Answer(events=events, stall_after=4))
    with serve(budget=500).stream(
        "POST", ROUTE, json={"messages": HELLO, "stream": True}
    ) as response:
        chunks = response.iter_raw()
        got = b""
        while not got.endswith(WORD):
            got += next(chunks)
        upstream.release()
        assert got + b"".join(chunks) == b"".join(events)


def test_the_status_goes_out_while_a_slow_model_is_still_silent(
    serve, upstream, monkeypatch
):
    monkeypatch.setattr(relayed_reply, "_OPENING_SECONDS", 0.05)
    upstream.script(Answer(events=[WORD, DONE], stall_after=0))
    client = serve(budget=500)
    body = {"messages": HELLO, "stream": True}
    with client.stream("POST", ROUTE, json=body) as response:
        assert response.status_code == 200
        upstream.release()
        assert response.read() == WORD + DONE
    assert client.metric("turns_total") == 1


def test_many_streams_are_open_at_once(serve, upstream):
    count = 120  # httpx2 would allow 100
    upstream.default = Answer(events=[WORD, DONE], stall_after=1)
    client = serve(budget=500)
    body = json.dumps({"messages": HELLO, "stream": True}).encode()
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(client.posting(ROUTE.encode(), body))
        until(lambda: len(upstream.chats) == count)
        upstream.release()
        until(lambda: client.metric("turns_total") == count)


def test_only_the_callers_headers_go_upstream_and_no_cookie_returns(serve, upstream):
    upstream.routes["/v1/files"] = Answer(body={}, headers={"set-cookie": "a=b"})
    request = (
        b"GET /v1/files HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        b"Api-Key: k \r\nX-A: \xe9 \r\n\r\n"
    )
    with serve().raw(request) as connection:
        response = connection.makefile("rb").read()
    assert response.startswith(b"HTTP/1.1 200")
    assert b"cookie" not in response
    host = f"127.0.0.1:{upstream.port}"
    assert upstream.requests[0].headers == {"host": host, "api-key": "k", "x-a": "é"}


@pytest.mark.parametrize(
    "answer",
    [Answer(events=[]), Answer(events=[DONE]), Answer(body=b""), Answer(body=b" \n")],
)
def test_an_empty_200_is_an_error(serve, upstream, answer):
    upstream.script(answer)
    response = serve(budget=500).complete(HELLO, stream=True)
    assert (response.status_code, response.json()["error"]["code"]) == (
        502,
        "upstream_empty",
    )


@pytest.mark.parametrize("ending", [[], [DONE]])
def test_a_stream_of_pings_alone_is_an_error_to_the_sdk(serve, upstream, ending):
    upstream.script(Answer(events=[b": ping\n\n", *ending], pause=0.05))
    client = serve(budget=500)
    sdk = openai.OpenAI(base_url=f"{client.url}/v1", api_key="x", max_retries=0)
    with pytest.raises(openai.APIError, match="said nothing"):
        list(sdk.chat.completions.create(model="m", messages=HELLO, stream=True))
    assert client.metric("upstream_faults_total", kind="empty") == 1


def test_a_stream_that_breaks_breaks_for_the_caller_too(serve, upstream):
    upstream.script(Answer("One two three.", drop_after=2, pause=0.02))
    with pytest.raises(httpx2.RemoteProtocolError):
        serve(budget=500).complete(HELLO, stream=True)


@pytest.mark.parametrize(
    "answer", [Answer(stall=True), Answer("One two three.", stall_after=1)]
)
def test_hanging_up_cancels_the_upstream_call(serve, upstream, answer):
    upstream.script(answer)
    with serve(budget=500).posting(
        ROUTE.encode(), json.dumps({"messages": HELLO, "stream": True}).encode()
    ):
        assert upstream.stalled.wait(30)
    assert upstream.hung_up.wait(30)


@pytest.mark.parametrize("history", [HELLO, talk(60)])
def test_gzip_either_way(serve, upstream, history):
    upstream.script(Answer("Packed.", gzip=True))
    client = serve(budget=500)
    packed = gzip.compress(json.dumps({"messages": history}).encode())
    response = client.post(ROUTE, content=packed, headers={"content-encoding": "gzip"})
    assert response.headers["content-encoding"] == "gzip"
    assert response.json()["choices"][0]["message"]["content"] == "Packed."
    assert (last_chat(upstream).body == packed) == (history == HELLO)
    assert upstream.chats[0]["messages"][-1]["role"] == "user"
    assert client.metric("reply_characters_total") == len("Packed.")


def test_nothing_crosses_callers_or_branches(serve, upstream):
    def history(code):
        return [
            *HELLO,
            {"role": "assistant", "content": "Hi."},
            *talk(60, f"My order number is {code}."),
        ]

    client = serve(budget=600)
    calls = [("a", "A-1111"), ("b", "B-2222"), ("a", "C-3333"), ("a", "A-1111")]
    for key, code in calls:
        client.complete(history(code), {"authorization": f"Bearer {key}"})
        assert {
            other for _, other in calls if other in json.dumps(upstream.chats[-1])
        } == {code}
    assert upstream.chats[3] == upstream.chats[0]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "object"),
        (b"{}", '"messages"'),
        (b'{"messages": "hi"}', '"messages"'),
        (b'{"messages": [7]}', "message 1"),
        (b'{"messages": [{"role": "robot"}]}', '"role"'),
        (b'{"messages": [{"role": "user", "content": 7}]}', '"content"'),
        (b'{"messages": [{"role": "user", "text": "hi"}]}', '"content"'),
        (b'{"messages": [{"role": "user", "parts": [{"text": "hi"}]}]}', "gemini"),
        (b'{"messages": [{"role": "user"}], "tools": [7]}', '"tools"'),
        (b'{"messages": [{"role": "user"}], "model": 7}', '"model"'),
    ],
    ids=range(12),
)
def test_a_malformed_request_gets_a_400_that_names_the_field(
    serve, upstream, body, named
):
    response = serve().post(ROUTE, content=body)
    assert (response.status_code, upstream.chats) == (400, [])
    assert named in response.json()["error"]["message"]


def test_proxied_turns_are_shown_from_bounded_memory(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(proxied, "MAX_PROMPT_BYTES", 150_000)
    monkeypatch.setattr(proxied, "MAX_SESSIONS", 3)
    client = serve(budget=600)
    history = talk(60)
    for end in range(101, 123, 2):
        client.complete(history[:end])
    (listed,) = client.get("/proxied").json()
    assert len(client.get(f"/proxied/{listed['id']}").json()["turns"]) == 11
    assert [
        client.get(f"/proxied/{listed['id']}/turns/{n}").status_code
        for n in (51, 61, 62)
    ] == [410, 200, 404]
    assert not any(b"A-1042" in file.read_bytes() for file in tmp_path.iterdir())
    for number in range(5):
        client.complete(history, {"authorization": f"Bearer {number}"})
    assert len(client.get("/proxied").json()) == 3


def test_model_names_do_not_become_labels(serve):
    client = serve(budget=500)
    for number in range(5):
        client.complete(HELLO, model=f"odd-name-{number}")
        client.get(f"/v1/odd-name-{number}")
    assert "odd-name" not in client.get("/metrics").text


def test_learned_limits_are_bounded(serve, upstream, monkeypatch):
    monkeypatch.setattr(limit_tracker, "_MAX_ENTRIES", 2)
    upstream.window = 1000
    client = serve()
    client.complete(talk(60))
    assert client.complete(HELLO).headers["x-context-mode-budget"] == "700"
    for model in ("a", "b"):
        client.complete(HELLO, model=model)
    assert client.complete(HELLO).headers["x-context-mode-budget"] == "unknown"


def test_proxied_turns_are_stored_when_the_operator_asks(serve):
    client = serve(budget=600, keep_proxied=True)
    history = talk(30)
    for end in (59, 61, 63):
        client.complete(history[:end])
    (listed,) = until(lambda: client.get("/conversations").json())
    until(
        lambda: len(client.get(f"/conversations/{listed['id']}").json()["turns"]) == 3
    )
    assert client.get(f"/conversations/{listed['id']}/messages").json() == history


def test_a_truncated_prompt_is_reported(serve, upstream, caplog):
    upstream.script(
        Answer(
            usage={"prompt_tokens": 200, "prompt_tokens_details": {"cached_tokens": 9}}
        )
    )
    client = serve(window=40_960)
    client.complete(talk(60))
    assert client.metric("upstream_faults_total", kind="truncated") == 1
    assert client.metric("cached_tokens_total") == 9
    assert "--window" in caplog.text


def test_a_server_that_truncates_in_silence_gets_no_more_than_it_read(serve, upstream):
    upstream.script(Answer(usage={"prompt_tokens": 1024}))
    client = serve()
    history = talk(60)
    client.complete(history)
    client.complete([*history, {"role": "assistant", "content": "OK."}, *HELLO])
    first, second = (upstream.count(sent["messages"]) for sent in upstream.chats)
    assert second < 1024 < first


def test_a_server_that_only_counts_low_gets_the_whole_history_again(serve, upstream):
    def count_a_third(body):
        return Answer(usage={"prompt_tokens": upstream.count(body["messages"]) // 3})

    upstream.default = count_a_third
    client = serve()
    history = talk(100)
    lengths = []
    for _ in range(4):
        client.complete(history)
        lengths.append(len(history))
        history = [*history, {"role": "assistant", "content": "OK."}, *HELLO]
    sent = [len(chat["messages"]) for chat in upstream.chats]
    assert sent[1] < lengths[1] and sent[2:] == lengths[2:]


@pytest.mark.parametrize(
    "extra",
    [
        {"reasoning_content": "Let me think about that. " * 20},
        {"content": [{"type": "image_url", "image_url": {"url": "https://a.test/b"}}]},
    ],
)
def test_a_low_count_of_reasoning_or_media_is_not_taken_for_a_window(
    serve, upstream, extra
):
    upstream.script(Answer(usage={"prompt_tokens": 1024}))
    client = serve()
    history = talk(60)
    history[1 if "reasoning_content" in extra else 2] |= extra
    client.complete(history)
    history += [{"role": "assistant", "content": "OK."}, *HELLO]
    client.complete(history)
    assert upstream.chats[1]["messages"] == history


def test_chat_also_learns_from_a_truncation_and_can_unlearn_it(serve, upstream):
    def count_a_third(body):
        return Answer(usage={"prompt_tokens": upstream.count(body["messages"]) // 3})

    upstream.default = count_a_third
    client = serve()
    client.post("/conversations/c/messages", json={"messages": talk(100)[:-1]})
    for number in range(3):
        client.say(f"Question {number}")
    first, second, third = (len(chat["messages"]) for chat in upstream.chats)
    assert second < first and third == first + 4
