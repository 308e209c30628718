"""The proxy in all four APIs, called through each provider's own SDK."""

import gzip
import json

import anthropic
import openai
import pytest
import zstandard
from click.testing import CliRunner
from google import genai
from support.gemini_upstream import GeminiUpstream
from support.natives import WRITERS, step, translated
from support.serving import in_process, talk, until
from support.stores import stored_bytes
from support.upstream import Answer, event, failure, unused_url
from support.validators import least_tokens, marker_places

from context_mode.cli import main
from context_mode.formats import CODECS
from context_mode.server import running
from context_mode.server.config import Config
from context_mode.server.private import private_proxy
from context_mode.stores import open_store

ROUTES = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/m:generateContent",
}
SDK_ERRORS = (openai.APIError, anthropic.APIError, genai.errors.APIError)

each_api = pytest.mark.parametrize("api", ROUTES)
each_way = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def upstream():
    with GeminiUpstream() as server:
        yield server


def history_in(api, turns=60):
    return translated(WRITERS[api], talk(turns))


def body_of(api, history, **fields):
    return {"model": "m", CODECS[api].history_field: history, **fields}


def posts(upstream):
    return [request for request in upstream.requests if request.method == "POST"]


def sent_history(upstream, api):
    return posts(upstream)[-1].json[CODECS[api].history_field]


def ask(api, url, history, stream=False, key="sk-own", model="m"):
    """Call the SDK, and return the text of the reply."""
    if api == "anthropic":
        sdk = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
        fields = {"model": model, "max_tokens": 100, "messages": history}
        if not stream:
            return sdk.messages.create(**fields).content[0].text
        with sdk.messages.stream(**fields) as reply:
            return reply.get_final_text()
    if api == "gemini":
        sdk = genai.Client(api_key=key, http_options={"base_url": url})
        if not stream:
            return sdk.models.generate_content(model=model, contents=history).text
        pieces = sdk.models.generate_content_stream(model=model, contents=history)
        return "".join(piece.text or "" for piece in pieces)

    sdk = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
    if api == "responses":
        reply = sdk.responses.create(model=model, input=history, stream=stream)
        if stream:
            reply = list(reply)[-1].response
        return reply.output_text
    reply = sdk.chat.completions.create(model=model, messages=history, stream=stream)
    if not stream:
        return reply.choices[0].message.content
    choices = [choice for piece in reply for choice in piece.choices]
    return "".join(choice.delta.content or "" for choice in choices)


def refuse_first(upstream, answer):
    """Give this answer to the next call of a model, in whatever API."""
    usual = upstream.answer

    def once(request):
        if request.method != "POST":
            return usual(request)
        upstream.answer = usual
        return answer

    upstream.answer = once


@each_api
@each_way
def test_a_long_request_is_fitted_and_recorded(serve, upstream, api, stream):
    records = []
    client = serve(budget=600, on_turn=records.append)
    assert ask(api, client.url, history_in(api), stream) == "OK."
    sent = sent_history(upstream, api)
    assert "A-1042" in json.dumps(sent)
    assert least_tokens(api, sent) <= 600
    (record,) = until(lambda: records)
    assert record.sent_tokens <= 600 < record.raw_tokens
    assert record.reply_characters == len("OK.")
    assert len(client.get("/proxied").json()) == 1


@each_api
def test_a_request_that_fits_goes_on_byte_for_byte(serve, upstream, api):
    body = json.dumps(body_of(api, history_in(api, 2), unknown=1.50), indent=3).encode()
    headers = {"anthropic-beta": "a,b", "x-codex-turn-state": "7"}
    route = f"{ROUTES[api]}?beta=true"
    serve(budget=600).post(route, content=body, headers=headers)
    (sent,) = posts(upstream)
    assert (sent.path, sent.body) == (route, body)
    assert headers.items() <= sent.headers.items()


@pytest.mark.parametrize("api", ["responses", "anthropic", "gemini"])
def test_a_tool_loop_keeps_its_shape_and_all_other_fields(serve, upstream, api):
    writer = WRITERS[api]
    client = serve(budget=3000)
    history = writer.user("Find the failing test.")
    for number in range(30):
        history += step(writer, f"call_{number}", f"line {number} is fine\n" * 60)
        body = writer.body(history, "Be brief. " * 200, []) | {"model": "m", "x": [1]}
        response = client.post(ROUTES[api], json=body)
        assert response.status_code == 200, response.text
    sent = posts(upstream)[-1].json
    field = CODECS[api].history_field
    assert sent | {field: history} == body
    # The system prompt takes 600.
    assert least_tokens(api, sent[field]) <= 2400 < least_tokens(api, history)


@each_api
@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)]
)
def test_a_compressed_request_is_fitted(serve, upstream, api, encoding, pack):
    body = pack(json.dumps(body_of(api, history_in(api))).encode())
    headers = {"content-encoding": encoding}
    assert serve(budget=600).post(ROUTES[api], content=body, headers=headers).is_success
    assert "content-encoding" not in posts(upstream)[-1].headers
    assert least_tokens(api, sent_history(upstream, api)) <= 600


def test_a_zstd_body_is_bounded_and_checked(serve, upstream):
    client = serve(max_body=100_000)
    whole = zstandard.compress(json.dumps({"input": "word " * 500}).encode())
    cases = {zstandard.compress(b" " * 10**7): 413, b"plain": 400, whole[:-4]: 400}
    for body, status in cases.items():
        headers = {"content-encoding": "zstd"}
        response = client.post("/v1/responses", content=body, headers=headers)
        assert response.status_code == status
    assert upstream.requests == []


@each_api
@each_way
def test_an_overflow_is_fitted_and_tried_again(serve, upstream, api, stream):
    refuse_first(upstream, failure(400, "prompt is too long: 3000 tokens > 1000 max"))
    assert ask(api, serve().url, history_in(api), stream) == "OK."
    assert len(posts(upstream)) == 2
    assert least_tokens(api, sent_history(upstream, api)) <= 1000


def test_an_overflow_after_a_responses_preamble_is_tried_again(serve, upstream):
    error = {"code": "context_length_exceeded", "message": "Too long."}
    events = [
        event({"type": "response.created", "response": {"error": None}}),
        event({"type": "response.failed", "response": {"error": error}}),
    ]
    refuse_first(upstream, Answer(events=events, pause=0.02))
    history = history_in("responses")
    assert ask("responses", serve().url, history, stream=True) == "OK."
    assert len(sent_history(upstream, "responses")) < len(history)


@pytest.mark.parametrize(
    ("api", "usage"),
    [
        (
            "anthropic",
            {"content": [], "usage": {"input_tokens": 1, "cache_read_input_tokens": 9}},
        ),
        (
            "responses",
            {"output": [], "usage": {"input_tokens_details": {"cached_tokens": 9}}},
        ),
        (
            "gemini",
            [{"usageMetadata": {"promptTokenCount": 10, "cachedContentTokenCount": 9}}],
        ),
    ],
)
def test_the_usage_is_read(serve, upstream, api, usage):
    refuse_first(upstream, Answer(body=usage))
    client = serve(budget=600)
    assert client.post(ROUTES[api], json=body_of(api, history_in(api, 1))).is_success
    assert client.metric("cached_tokens_total") == 9


@each_api
def test_our_errors_reach_each_sdk_with_their_message(serve, api):
    with pytest.raises(SDK_ERRORS, match="prompt is too long"):
        ask(api, serve(budget=50).url, WRITERS[api].user("word " * 200))
    with pytest.raises(SDK_ERRORS, match="correct --upstream"):
        ask(api, serve(upstream=unused_url(), budget=600).url, history_in(api, 1))


def test_our_errors_have_each_apis_shape(serve):
    client = serve()
    error = client.post(ROUTES["anthropic"], json={"messages": [7]}).json()
    assert (error["type"], error["error"]["type"]) == ("error", "invalid_request_error")
    error = client.post(ROUTES["gemini"], content=b"{").json()["error"]
    assert (error["code"], error["status"]) == (400, "INVALID_ARGUMENT")
    error = client.post(ROUTES["responses"], json={"input": [7]}).json()["error"]
    assert (error["code"], error["param"]) == ("malformed", "input")
    error = serve(token="secret").post(ROUTES["anthropic"]).json()["error"]
    assert error["type"] == "authentication_error"


@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_a_stream_of_pings_alone_is_an_error(serve, upstream, api):
    refuse_first(upstream, Answer(events=[b": ping\n\n"] * 2, pause=0.05))
    with pytest.raises(SDK_ERRORS, match="said nothing"):
        ask(api, serve(budget=600).url, history_in(api, 1), stream=True)


def test_count_tokens_counts_what_would_be_sent(serve, upstream):
    client = serve(budget=600)
    sdk = anthropic.Anthropic(base_url=client.url, api_key="k")
    history = history_in("anthropic")
    count = sdk.messages.count_tokens(model="m", messages=history).input_tokens
    assert client.metric("turns_total") == 0
    reply = sdk.messages.create(model="m", messages=history, max_tokens=9)
    assert count == reply.usage.input_tokens <= 600
    large = [{"role": "user", "content": "word " * 2000}]
    assert sdk.messages.count_tokens(model="m", messages=large).input_tokens > 2000


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"conversation": "conv_1"}),
        ("responses", {"prompt": {"id": "pmpt_1"}, "input": []}),
        ("anthropic", {"thread": {"type": "continue"}}),
        ("gemini", {"cachedContent": "cachedContents/1"}),
    ],
)
def test_a_history_that_the_provider_holds_passes_through(serve, upstream, api, fields):
    body = body_of(api, history_in(api)) | fields
    assert serve(budget=600).post(ROUTES[api], json=body).is_success
    assert posts(upstream)[0].json == body


def test_the_model_in_geminis_path_gives_the_window(serve):
    route = "/v1beta/models/gemini-2.5-pro:streamGenerateContent"
    client = serve()
    response = client.post(route, json={"contents": history_in("gemini", 1)})
    assert response.headers["x-context-mode-budget"] == str(int(0.7 * 1_048_576))
    assert client.metric("reply_characters_total") == len("OK.")


def test_a_websocket_is_turned_away_at_once(serve, upstream):
    headers = {"upgrade": "websocket", "connection": "Upgrade"}
    assert serve().get("/v1/responses", headers=headers).status_code == 426
    assert upstream.requests == []


@pytest.mark.parametrize(("cache_marks", "is_marked"), [(None, True), (False, False)])
def test_cache_marks_can_be_turned_off(serve, upstream, cache_marks, is_marked):
    client = serve(budget=600, cache_marks=cache_marks)
    ask("responses", client.url, history_in("responses"), model="gpt-5.6")
    sent = sent_history(upstream, "responses")
    assert bool(marker_places(sent, "prompt_cache_breakpoint")) == is_marked


# Upstreams and keys


def test_only_an_api_without_any_upstream_goes_to_its_provider():
    def urls(**settings):
        return [each.url for each in Config(**settings).upstreams.values()]

    assert urls() == [
        "https://api.openai.com/v1",
        "https://api.anthropic.com/v1",
        "https://generativelanguage.googleapis.com/v1",
    ]
    for shared in ("http://localhost:1/v1", "https://api.openai.com/v1"):
        assert urls(upstream=shared) == [shared] * 3
    for suffix in ("", "/", "/v1", "/v1beta/"):
        own = urls(gemini_upstream=f"http://localhost:1/g{suffix}")
        assert own == [*urls()[:2], "http://localhost:1/g/v1"]


@pytest.mark.parametrize("api", ["anthropic", "gemini"])
def test_each_key_goes_only_to_the_upstream_that_it_is_for(serve, upstream, api):
    keys = {"api_key": "for-shared", f"{api}_api_key": "for-own", "token": "the-token"}
    history = history_in(api, 1)
    ask(api, serve(**keys).url, history, key="the-token")
    assert posts(upstream)[0].headers["authorization"] == "Bearer for-shared"
    assert "for-own" not in repr(upstream.requests)

    upstream.requests.clear()
    header = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}[api]
    with GeminiUpstream() as own:
        client = serve(**keys, **{f"{api}_upstream": own.origin})
        ask(api, client.url, history, key="the-token")
        headers = {header: "the-token:callers"}
        client.post(ROUTES[api], json=body_of(api, history), headers=headers)
        assert [each.headers[header] for each in posts(own)] == ["for-own", "callers"]
        assert "for-shared" not in repr(own.requests)
        assert "the-token" not in repr(own.requests)
    assert upstream.requests == []


def test_a_token_in_geminis_query_goes_no_further(serve, upstream):
    client = serve(token="the-token", api_key="operators", budget=600)
    for key in ("the-token", "the-token:callers"):
        client.get(f"/v1beta/models?key={key}&pageSize=5")
    lent, own = upstream.requests
    assert lent.path == "/v1beta/models?pageSize=5"
    assert own.path == "/v1beta/models?key=callers&pageSize=5"
    assert "authorization" not in own.headers


def test_a_route_that_all_apis_have_goes_by_the_sdk(serve, upstream):
    with GeminiUpstream() as own:
        client = serve(anthropic_upstream=own.url)
        anthropic.Anthropic(base_url=client.url, api_key="k").models.list()
        assert (len(own.requests), upstream.requests) == (1, [])
        openai.OpenAI(base_url=f"{client.url}/v1", api_key="k").models.list()
        assert (len(own.requests), len(upstream.requests)) == (1, 1)


# Observing, and totals


@each_api
def test_observing_changes_and_refuses_nothing(serve, upstream, api):
    client = serve(budget=600, observe=True)
    histories = [history_in(api), WRITERS[api].user("word " * 2000), [{"odd": 1}]]
    bodies = [json.dumps(body_of(api, each)).encode() for each in histories]
    headers = client.post(ROUTES[api], content=bodies[0]).headers
    before = int(headers["x-context-mode-tokens-before"])
    assert int(headers["x-context-mode-tokens-after"]) <= 600 < before
    assert client.metric("sent_tokens_total") <= 600

    for body in bodies:
        refuse_first(upstream, failure(400, "maximum context length is 300 tokens"))
        assert "300 tokens" in client.post(ROUTES[api], content=body).text
    assert [each.body for each in posts(upstream)] == [bodies[0], *bodies]


def test_a_private_proxy_totals_the_same_saving_when_it_only_observes(
    upstream, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("CONTEXT_MODE_STORE")
    writer = WRITERS["anthropic"]
    totals = []
    for observe in (False, True):
        config = Config(upstream=upstream.url, budget=6000, observe=observe)
        history = writer.user("Find the failing test.")
        with private_proxy(config) as proxy:
            for number in range(40):
                history += step(writer, f"c{number}", f"line {number} is fine\n" * 150)
                key = f"key-{observe}"
                ask("anthropic", proxy.url, history, key=key, model="claude-sonnet-4-5")
        totals.append(proxy.totals)

    fitted, observed = totals
    assert fitted.requests == 40 > fitted.shortened > 0
    assert fitted.sent_tokens < fitted.received_tokens / 2
    assert 0 < fitted.bill_saved < 1 - fitted.sent_tokens / fitted.received_tokens
    assert (observed.sent_tokens, observed.bill) == (fitted.sent_tokens, fitted.bill)
    assert "would have been" in observed.summary()
    assert list(tmp_path.iterdir()) == []


def test_the_estimate_keeps_the_system_prompt_cached_through_a_compaction(upstream):
    writer = WRITERS["anthropic"]
    history = writer.user("Find the failing test.")
    system = "Be brief. " * 3000
    bills = []
    with private_proxy(Config(upstream=upstream.url, budget=16_000)) as proxy:
        sdk = anthropic.Anthropic(base_url=proxy.url, api_key="k")
        for number in range(12):
            history += step(writer, f"c{number}", f"line {number} is fine\n" * 150)
            sdk.messages.create(
                model="claude-sonnet-4-5", max_tokens=9, system=system, messages=history
            )
            until(lambda: proxy.totals.requests > len(bills))
            bills.append(proxy.totals.bill - sum(bills))
            if number == 0:
                assert "within a budget of 16,000" in proxy.totals.summary()
    assert proxy.totals.shortened
    assert max(bills[1:]) < bills[0] / 2


def test_the_estimate_keeps_the_cache_through_an_edit(upstream):
    with private_proxy(Config(upstream=upstream.url, budget=2000)) as proxy:
        for number in range(10):
            ask("chat", proxy.url, talk(100, last=f"Take {number}."))
    assert proxy.totals.unfitted_bill < proxy.totals.received_tokens / 4


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("chat", {"user": "alice"}),
        ("responses", {"safety_identifier": "alice", "instructions": "Serve A-1042."}),
        ("anthropic", {"metadata": {"user_id": "alice"}, "system": "Serve A-1042."}),
    ],
)
def test_a_kept_conversation_goes_with_its_user(serve, tmp_path, api, fields):
    client = serve(budget=600, keep_proxied=True)
    store = open_store(tmp_path / "store.db")
    for turns in (30, 40):
        client.post(ROUTES[api], json=body_of(api, history_in(api, turns), **fields))
        until(lambda: b"A-1042" in stored_bytes(store))
    assert client.delete("/users/alice").status_code == 204
    assert client.get("/conversations").json() == client.get("/proxied").json() == []
    assert b"A-1042" not in stored_bytes(store)
    assert b"alice" not in stored_bytes(store)


def test_the_command_reports_what_it_observed_when_it_stops(upstream, tmp_path):
    log = tmp_path / "log"
    arguments = ["--upstream", unused_url(), "--gemini-upstream", upstream.origin]
    arguments += ["--observe", "--no-cache-marks", "--budget", 600, "--cache-size", 50]
    with in_process(*arguments, log=log) as client:
        assert ask("gemini", client.url, history_in("gemini")) == "OK."
    assert sent_history(upstream, "gemini") == history_in("gemini")
    assert "would have been sent" in log.read_text()


@pytest.mark.parametrize("api", ["anthropic", "gemini"])
def test_an_upstream_that_is_not_shared_gets_no_other_apis_key(serve, upstream, api):
    client = serve(share_upstream=False)
    with pytest.raises(SDK_ERRORS, match=f"--{api}-upstream"):
        ask(api, client.url, history_in(api, 1))
    assert upstream.requests == []
    assert client.complete(talk(1)).status_code == 200


@pytest.mark.parametrize(
    ("variable", "flags", "is_shared"),
    [
        ("https://gateway.invalid/v1", [], False),
        ("http://localhost:8080/v1", [], True),
        (None, ["--upstream", "https://gateway.invalid/v1"], True),
    ],
)
def test_only_a_remote_server_from_the_environment_is_not_shared(
    monkeypatch, variable, flags, is_shared
):
    configs = []
    monkeypatch.setattr(running, "serve", lambda config, _: configs.append(config))
    CliRunner().invoke(main, ["serve", *flags], env={"OPENAI_BASE_URL": variable})
    assert ("anthropic" in configs[0].upstreams) == is_shared
