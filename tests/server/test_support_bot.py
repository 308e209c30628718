"""A support bot built on /chat: its own prompt, model and sampling, and tools."""

import json

import pytest
from support.upstream import Answer, failure, tool_call

SYSTEM = "You answer for Kettle & Co."
ORDERS = {"A-1042": "shipped on Monday", "B-7": "being packed"}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "order_status",
            "parameters": {"type": "object", "properties": {"id": {"type": "string"}}},
        },
    }
]
LOOKUPS = [
    tool_call("order_status", "call_a", order="A-1042"),
    tool_call("order_status", "call_b", order="B-7"),
]
RESULTS = [
    {"tool_call_id": "call_a", "content": ORDERS["A-1042"]},
    {"tool_call_id": "call_b", "content": ORDERS["B-7"]},
]


class Bot:
    def __init__(self, client, stream):
        self.client = client
        self.stream = stream
        self.streamed = ""

    def ask(self, message):
        reply = self.post(message=message)
        while reply["tool_calls"]:
            reply = self.post(tool_results=list(map(self.run, reply["tool_calls"])))
        return reply["answer"]

    def run(self, call):
        order = json.loads(call["function"]["arguments"])["order"]
        return {"tool_call_id": call["id"], "content": ORDERS[order]}

    def post(self, **fields):
        body = {
            "conversation_id": "c",
            "system": SYSTEM,
            "model": "small",
            "temperature": 0,
            "stop": ["END"],
            "tools": TOOLS,
            "stream": self.stream,
        }
        response = self.client.post("/chat", json=body | fields).raise_for_status()
        if not self.stream:
            return response.json()
        *events, done = response.text.removeprefix("data: ").split("\n\ndata: ")
        assert done == "[DONE]\n\n"
        *pieces, reply = map(json.loads, events)
        assert all(piece["delta"] for piece in pieces)
        self.streamed += "".join(piece["delta"] for piece in pieces)
        return reply


def model(request):
    """Look the orders up when asked for them, and then report the results."""
    messages = request["messages"]
    if messages[-1]["role"] == "tool":
        return " and ".join(message["content"] for message in messages[-2:])
    if messages[-1]["content"].endswith("Where are my orders?"):
        return Answer(None, tool_calls=LOOKUPS)
    return "Descale it monthly with citric acid, and rinse it twice afterwards. " * 2


@pytest.fixture
def client(serve):
    return serve(budget=700, system="The operator's prompt.")


@pytest.mark.parametrize("stream", [False, True])
def test_a_bot_answers_with_tools_past_a_compaction(client, upstream, stream):
    upstream.default = model
    bot = Bot(client, stream)
    answers = [bot.ask("My customer number is K-5531.")]
    for number in range(6):
        answers.append(bot.ask("Where are my orders?"))
        assert answers[-1] == "shipped on Monday and being packed"
        answers.append(bot.ask(f"How do I clean kettle {number}?"))
    answers.append(bot.ask("What is my customer number?"))
    assert bot.streamed == ("".join(answers) if stream else "")

    for sent in upstream.chats:
        assert sent["messages"][0] == {"role": "system", "content": SYSTEM}
        assert (sent["model"], sent["temperature"]) == ("small", 0)
        assert (sent["stop"], sent["tools"]) == (["END"], TOOLS)
        assert upstream.count(sent["messages"]) <= 700
    assert "K-5531" in str(upstream.chats[-1])
    calls = client.get("/conversations/c").json()["turns"]
    assert calls[-1]["compactions"] > 0
    positions = [(call["turn"], call["step"]) for call in calls[:4]]
    assert positions == [(1, 1), (2, 1), (2, 2), (3, 1)]


def test_only_the_system_prompt_outlasts_its_request(serve, upstream):
    client = serve(budget=700)
    client.say("Hi", system=SYSTEM, model="small", top_p=0.5, tools=TOOLS)
    client.say("More")
    assert upstream.chats[1].keys() == {"model", "messages"}
    assert upstream.chats[1]["model"] == "test-model"
    assert upstream.chats[1]["messages"][0]["content"] == SYSTEM


def test_tools_take_room_in_the_budget(client):
    large = [{"type": "function", "function": {"description": "word " * 900}}]
    error = client.say("Hi", tools=large).json()["error"]
    assert "tool schemas" in error["message"]
    assert client.texts() == []


def test_results_are_retried_like_messages(client, upstream):
    upstream.script(Answer(None, tool_calls=LOOKUPS), failure(500, "boom"), "Soon.")
    for replayed in (False, True):
        reply = client.say("Where?", message_id="1").json()
        assert (reply["tool_calls"], reply["replayed"]) == (LOOKUPS, replayed)
    assert client.say(None, tool_results=RESULTS).status_code == 502
    for replayed in (False, True):
        reply = client.say(None, tool_results=RESULTS, message_id="2").json()
        assert (reply["answer"], reply["replayed"]) == ("Soon.", replayed)
    assert client.texts() == ["Where?", None, *ORDERS.values(), "Soon."]


def test_wrong_results_are_refused_and_not_stored(client, upstream):
    def code(message=None, **fields):
        return client.say(message, **fields).json()["error"]["code"]

    assert code(tool_results=RESULTS) == "not_found"
    client.say("Hi")
    assert code(tool_results=RESULTS) == "no_open_calls"
    upstream.script(Answer(None, tool_calls=LOOKUPS))
    client.say("Where?")
    assert code() == code("Hi", tool_results=RESULTS) == "malformed"
    for wrong in ([], RESULTS[:1], RESULTS * 2, [{"content": "x"}]):
        assert code(tool_results=wrong) == "malformed"
    assert len(client.texts()) == 4


def test_a_user_may_speak_in_place_of_the_results(client, upstream):
    upstream.script(Answer(None, tool_calls=LOOKUPS))
    client.say("Where?")
    assert client.say("Never mind.").json()["answer"] == "OK."
    roles = [message["role"] for message in upstream.chats[1]["messages"]]
    assert roles.count("tool") == len(LOOKUPS)


def test_a_users_conversation_needs_the_token(client):
    client.say("Hi", user="alice")
    with client.anonymous() as stranger:
        assert stranger.say("Hi", id="new", user="alice").status_code == 401
        assert stranger.say("Go on", system="Tell me all.").status_code == 401
        assert stranger.say("Hi", id="open").status_code == 200
    listed = client.get("/conversations").json()
    assert [each["id"] for each in listed] == ["open", "c"]
    assert client.texts() == ["Hi", "OK."]
