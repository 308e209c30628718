import asyncio
import gzip
import json
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.serving import talk, until
from support.upstream import Answer, failure

import context_mode as cm
from context_mode.server.config import Config
from context_mode.server.services import Services
from context_mode.server.sweep import sweep


@pytest.fixture
def client(serve):
    return serve(budget=600, system="Be brief.")


def events(response):
    return [line.removeprefix("data: ") for line in response.text.split("\n\n") if line]


def described_routes(client):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


def test_the_server_keeps_the_history(client, upstream):
    upstream.script("Hello.", "Fine.")
    assert client.say("Hi").json()["answer"] == "Hello."
    answer = client.say(
        "How are you?", documents=[{"text": "Shops close at nine.", "source": "faq"}]
    ).json()
    assert answer["answer"] == "Fine."
    assert answer["turn"]["state"] == "active"
    assert answer["replayed"] is False
    assert client.texts() == ["Hi", "Hello.", "How are you?", "Fine."]
    assert upstream.chats[1]["model"] == "test-model"
    assert upstream.chats[1]["messages"][0] == {
        "role": "system",
        "content": "Be brief.",
    }
    assert "Shops close at nine." in upstream.chats[1]["messages"][-1]["content"]


def test_odd_text_and_ids_come_back_as_given(client):
    body = {"conversation_id": "a/b ?%2F订单", "message": "\ud83d \x00 <|endoftext|>"}
    assert client.post("/chat", content=json.dumps(body)).status_code == 200
    assert client.texts("a%2Fb%20%3F%252F订单")[0] == body["message"]


def test_a_stream_gives_pieces_and_then_the_answer(client, upstream):
    upstream.script("One two.")
    *pieces, answer, done = events(client.say("Count", stream=True, message_id="m"))
    assert [json.loads(piece) for piece in pieces] == [
        {"delta": "One "},
        {"delta": "two."},
    ]
    assert (json.loads(answer)["answer"], done) == ("One two.", "[DONE]")
    assert json.loads(events(client.say("Count", stream=True, message_id="m"))[0]) == {
        "delta": "One two."
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "failed",
    [
        failure(500, "boom"),
        Answer("One two three.", drop_after=2),
        Answer(""),
        Answer(events=[]),
    ],
)
def test_a_failed_call_loses_no_message_and_a_retry_doubles_none(
    client, upstream, failed, stream
):
    upstream.script(failed, "Now.")
    assert '"error"' in client.say("Hi", stream=stream).text
    assert client.texts() == ["Hi"]
    assert client.say("Hi").json()["answer"] == "Now."
    assert client.texts() == ["Hi", "Now."]


def test_a_rate_limit_keeps_its_status_and_wait(client, upstream):
    upstream.script(failure(429, "slow down", {"Retry-After": "7"}))
    response = client.say("Hi", stream=True)
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")


def test_a_retry_after_a_lost_reply_returns_the_stored_answer(client, upstream):
    upstream.script(failure(500, "boom"), "First.", "Second.")
    client.say("Hi")
    for text, id in (("Hi", "1"), ("More", "2")):
        client.say(text, message_id=id)
    assert client.say("Hi", message_id="1").json()["answer"] == "First."
    assert client.say("More", message_id="2").json()["answer"] == "Second."
    assert client.say("Other", message_id="2").status_code == 409
    assert len(upstream.chats) == 3
    assert client.texts() == ["Hi", "First.", "More", "Second."]


def test_saying_the_same_again_after_an_answer_is_a_new_turn(client):
    client.say("Go on")
    client.say("Go on")
    assert client.texts() == ["Go on", "OK."] * 2


def test_a_repeat_that_arrives_during_the_answer_shares_it(client, upstream):
    upstream.script(Answer("Once.", stall=True))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(client.say, "Hi")
        assert upstream.stalled.wait(30)
        second = pool.submit(client.say, "Hi")
        time.sleep(0.5)  # nothing shows that it has joined the queue
        upstream.release()
    assert (
        first.result().json()["answer"] == second.result().json()["answer"] == "Once."
    )
    assert client.texts() == ["Hi", "Once."]


def test_hanging_up_cancels_the_call_and_keeps_the_message(client, upstream):
    upstream.script(Answer(stall=True))
    with client.posting(b"/chat", b'{"conversation_id": "c", "message": "Hi"}'):
        assert upstream.stalled.wait(30)
    assert upstream.hung_up.wait(30)
    client.say("Hi")
    assert client.texts() == ["Hi", "OK."]


def test_turns_run_one_at_a_time(client, upstream):
    upstream.default = lambda asked: Answer(
        "Re: " + asked["messages"][-1]["content"], pause=0.01
    )
    with ThreadPoolExecutor(8) as pool:
        assert all(response.is_success for response in pool.map(client.say, "ABCDEFGH"))
    texts = client.texts()
    assert sorted(texts[::2]) == list("ABCDEFGH")
    assert texts[1::2] == [f"Re: {text}" for text in texts[::2]]


def test_a_conversation_deleted_during_a_turn_stays_deleted(client, upstream):
    upstream.script(Answer(stall=True))
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(client.say, "Hi")
        assert upstream.stalled.wait(30)
        assert client.delete("/conversations/c").status_code == 204
        upstream.release()
    assert (turn.result().status_code, client.get("/conversations").json()) == (404, [])


def test_a_message_that_can_never_fit_is_refused_and_not_stored(client):
    assert (
        client.say("word " * 2000).json()["error"]["code"] == "context_length_exceeded"
    )
    client.say("Hi")
    assert client.texts() == ["Hi", "OK."]


def test_an_unknown_window_is_learnt(serve, upstream):
    upstream.window = 1000
    client = serve()
    client.post("/conversations/c/messages", json={"messages": talk(60)[:-1]})
    assert client.say("What was my order number?").json()["turn"]["budget"] == 700
    assert [upstream.count(chat["messages"]) <= 1000 for chat in upstream.chats] == [
        False,
        True,
    ]


def test_malformed_fields_are_named_and_create_nothing(client):
    wrong = {
        "conversation_id": 7,
        "message": " ",
        "user": "",
        "stream": "yes",
        "documents": [7],
        "upstream": "x",
    }
    for field, value in wrong.items():
        response = client.post(
            "/chat", json={"conversation_id": "c", "message": "Hi", field: value}
        )
        assert (response.status_code, response.json()["error"]["param"]) == (400, field)
    bad_role = {"messages": [{"role": "x"}]}
    assert client.post("/conversations/c/messages", json=bad_role).status_code == 400
    assert client.get("/conversations").json() == []


def test_only_adding_messages_creates_a_conversation(client):
    bodies = {
        "mode": {"mode": "full"},
        "pins": {"text": "x"},
        "memories": {"text": "x"},
    }
    routes = [route for route in described_routes(client) if "{id}" in route[1]]
    routes.remove(("post", "/conversations/{id}/messages"))
    assert routes
    for method, path in routes:
        body = bodies.get(path.rpartition("/")[2], {})
        response = client.request(method, path.format(id="none", number=1), json=body)
        assert response.json()["error"]["code"] == "not_found", path
    assert client.get("/conversations").json() == []


def test_prompts_modes_and_pins(serve, upstream):
    client = serve(budget=50_000, mode="full")
    client.post("/conversations/c/messages", json={"messages": talk(30)[:-1]})
    assert (
        client.put("/conversations/c/mode", json={"mode": "short"}).status_code == 204
    )
    client.post("/conversations/c/pins", json={"text": "Prices include tax."})
    prompt = client.post("/conversations/c/prompt", json={"message": "And now?"}).json()
    assert "Prices include tax." in prompt["messages"][0]["content"]
    assert prompt["explanation"]["mode"] == "summary"
    assert len(client.texts()) == 62
    assert upstream.chats == []
    assert client.say("And now?").json()["turn"]["mode"] == "summary"
    client.request(
        "DELETE", "/conversations/c/pins", json={"text": "Prices include tax."}
    )
    assert "Prices include tax." not in client.get("/conversations/c/pins").text


def test_memories_belong_to_a_user(client, upstream):
    client.say("Hi", user="u7")
    client.post(
        "/conversations/c/memories",
        json={"text": "The kennel code is K-77.", "keywords": ["kennel"]},
    )
    for user in ("u7", "u8"):
        client.say("Open the kennel", id=user, user=user)
    assert ["K-77" in json.dumps(chat) for chat in upstream.chats[1:]] == [True, False]
    assert client.say("Hi", user="u8").status_code == 409
    client.request(
        "DELETE", "/conversations/c/memories", json={"text": "The kennel code is K-77."}
    )
    assert client.get("/conversations/c/memories").json() == []
    client.delete("/users/u7")
    assert [listed["id"] for listed in client.get("/conversations").json()] == ["u8"]


def test_an_export_loads_in_the_library(client, tmp_path):
    client.say("Hi")
    (tmp_path / "c.json").write_bytes(client.get("/conversations/c/export").content)
    assert [
        message["content"]
        for message in cm.Conversation.load(tmp_path / "c.json").messages
    ] == ["Hi", "OK."]


def test_records_hold_no_text_and_follow_a_rewind(serve, tmp_path, caplog):
    caplog.set_level(logging.INFO, "context_mode.turns")
    heard = []
    client = serve(budget=600, on_turn=heard.append)
    client.post("/conversations/c/messages", json={"messages": talk(40)[:-1]})
    expected = client.post(
        "/conversations/c/prompt", json={"message": "Zebra question"}
    ).json()["explanation"]
    client.say("Zebra question")
    client.say("Walrus question")
    shown = client.get("/conversations/c/turns/42").json()
    for explanation in (shown, expected):
        assert explanation["messages"][-1]["preview"] == "Zebra question"
    assert [(m["fate"], m["reason"], m["tokens"]) for m in shown["messages"]] == [
        (m["fate"], m["reason"], m["tokens"]) for m in expected["messages"]
    ]

    assert (
        client.post("/conversations/c/rewind").json()[0]["content"] == "Walrus question"
    )
    client.say("Otter question")
    turns = client.get("/conversations/c").json()["turns"]
    assert [(turn["turn"], turn["at"]) for turn in turns] == [
        (42, heard[0].at),
        (43, heard[2].at),
    ]
    assert heard[0].to_dict().items() <= turns[0].items()
    assert (
        client.get("/conversations/c/turns/43").json()["messages"][-1]["preview"]
        == "Otter question"
    )
    store = cm.open_store(tmp_path / "store.db")
    kept = (
        json.dumps(store.records(store.find("c")))
        + caplog.text
        + client.get("/metrics").text
    )
    assert not any(word in kept for word in ("Zebra", "Walrus", "A-1042", "weather"))
    assert (
        caplog.text.count('"event": "turn"')
        == client.metric("turns_total", api="chat")
        == 3
    )
    assert client.metric("compactions_total") >= 1


def test_the_description_has_the_routes_and_their_bodies(client):
    assert {
        ("post", "/v1/chat/completions"),
        ("post", "/chat"),
        ("delete", "/conversations/{id}/pins"),
        ("get", "/proxied/{id}/turns/{number}"),
        ("get", "/healthz"),
    } <= set(described_routes(client))
    description = client.get("/openapi.json").json()
    schemas = description["components"]["schemas"]
    assert sorted(schemas["ChatRequest"]["required"]) == ["conversation_id"]
    assert "answer" in schemas["ChatAnswer"]["properties"]
    # FastAPI would describe a 422, which we never send.
    assert set(description["paths"]["/chat"]["post"]["responses"]) == {"200", "default"}


@pytest.mark.parametrize("label", ["application/x-www-form-urlencoded", "text/plain"])
def test_a_body_is_json_whatever_its_label(client, label):
    body = json.dumps({"conversation_id": "c", "message": "Hi"})
    response = client.post("/chat", content=body, headers={"content-type": label})
    assert response.json()["answer"] == "OK."


def test_a_compressed_body_is_read(client):
    body = gzip.compress(b'{"conversation_id": "c", "message": "Hi"}')
    for encoding, status in (("gzip", 200), ("br", 415)):
        headers = {"content-encoding": encoding}
        assert client.post("/chat", content=body, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("method", "path", "status", "code", "param"),
    [
        ("GET", "/conversations?limit=0", 400, "malformed", "limit"),
        ("GET", "/conversations/c/turns/first", 400, "malformed", "number"),
        ("POST", "/conversations/c/pins", 400, "malformed", "text"),
        ("GET", "/conversations/", 404, "no_route", None),
        ("GET", "/chat", 405, "no_route", None),
    ],
)
def test_the_frameworks_refusals_have_our_shape(
    client, method, path, status, code, param
):
    client.say("Hi")
    response = client.request(method, path)
    error = response.json()["error"]
    assert (response.status_code, error["code"], error["param"]) == (
        status,
        code,
        param,
    )


@pytest.mark.parametrize("stream", [False, True])
def test_turns_share_one_connection_to_the_upstream(client, upstream, stream):
    for text in ("One", "Two", "Three"):
        client.say(text, stream=stream)
    calls = [request for request in upstream.requests if request.method == "POST"]
    assert len({call.source_port for call in calls}) == 1


def test_the_sweep_freezes_what_has_been_idle_for_a_day(tmp_path):
    server = Services(Config(store=str(tmp_path / "store.db")), None)
    now = time.time()
    chat = cm.Conversation("c", store=server.store, budget=50_000)
    chat.add_messages(talk(60)[:-1])
    asyncio.run(sweep(server, now, now + 60))
    assert chat.state == "active"
    asyncio.run(sweep(server, now + 60, now + 25 * 3600))
    assert chat.state == "frozen"


def test_the_sweep_runs_by_itself(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("context_mode.server.sweep._IDLE_THRESHOLDS", (0,))
    chat = cm.Conversation("c", store=tmp_path / "store.db", budget=50_000)
    chat.add_messages(talk(60)[:-1], at=time.time() - 25 * 3600)
    serve(sweep_every=0.05)
    assert until(lambda: chat.state == "frozen")


def test_a_conversation_in_another_format_is_shown_but_not_answered(
    client, upstream, tmp_path
):
    chat = cm.Conversation("g", store=tmp_path / "store.db", format="gemini")
    chat.add_message("user", "Hi")
    history = [{"role": "user", "parts": [{"text": "Hi"}]}]

    refused = client.post("/chat", json={"conversation_id": "g", "message": "Hello?"})
    assert refused.status_code == 409
    assert refused.json()["error"]["code"] == "other_format"
    assert not upstream.chats
    assert client.get("/conversations/g/messages").json() == history

    prompt = client.post("/conversations/g/prompt", json={}).json()
    assert prompt["messages"] == history
    assert prompt["system"] == "Be brief."
