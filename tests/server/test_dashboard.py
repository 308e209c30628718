"""The dashboard, in real Chromium."""

# ruff: noqa: F401, F811 (the fixtures are imported)

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect
from support.browsing import browser, page
from support.redis_server import RedisServer
from support.serving import clean_environment, talk, until
from support.upstream import Answer, failure, tool_call

import context_mode as cm

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
SUMMARY = "The user asked about the weather of each day of the trip."
QUESTION = "What was my order number?"


def visit(page, client, address=""):
    """Follow the link that the server prints, and then go to an address."""
    page.goto(f"{client.url}/#token={client.owner_token}")
    if address:
        page.goto(f"{client.url}/#{address}")


def add(client, messages, id="c", **fields):
    body = {"messages": messages, **fields}
    client.post(f"/conversations/{id}/messages", json=body).raise_for_status()


def tile(page, name):
    return page.locator("#totals .card", has=page.get_by_text(name, exact=True))


@pytest.fixture
def client(serve):
    """A server whose conversation "c" has been asked one question, at turn 32."""
    client = serve(budget=600)
    add(client, talk(30)[:-1])
    client.say(QUESTION)
    return client


# One turn


def test_it_shows_the_prompt_beside_the_history(client, upstream, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, client)
    expect(page.locator("#turn-title")).to_have_text("Turn 32")
    sent = "".join(message["content"] for message in upstream.chats[0]["messages"])
    shown = "".join(page.locator("#prompt .prose").all_text_contents())
    assert "".join(shown.split()) == "".join(sent.split())
    expect(page.locator("#prompt .ours", has_text="A-1042").first).to_be_visible()
    expect(page.locator("#message-0 .ours").first).to_contain_text("sent")
    expect(page.locator("#answer")).to_have_text("OK.")
    prompt = page.locator("#prompt").bounding_box()
    history = page.locator("#history").bounding_box()
    assert history["x"] > prompt["x"] + prompt["width"] > prompt["x"] + 350

    page.fill("#search", "DAY 3 of")
    expect(page.locator("#history article")).to_have_count(1)
    expect(page.locator("#history mark")).to_have_text("day 3 of")
    page.locator("#prompt").get_by_role("button", name="#63").click()
    expect(page.locator("#message-62")).to_contain_text(QUESTION)
    assert all(url.startswith(client.url) for url in asked)
    assert "token" not in page.url


def test_a_long_message_can_be_found_and_read_whole(serve, page):
    client = serve(budget=5000)
    text = "Some words. " * 200 + "The needle (a+b). " + "More words. " * 200 + "End."
    client.say(text)
    visit(page, client)
    page.fill("#search", "needle (a+")
    expect(page.locator("#history mark")).to_be_visible()
    page.locator("#history").get_by_role("button", name="Show all").click()
    expect(page.locator("#history .prose")).to_have_text(text)


def test_the_turn_is_in_the_url(client, page):
    client.say("And the weather?")
    visit(page, client)
    page.click("#previous")
    expect(page).to_have_url(re.compile("#conversations/c/turns/32$"))
    page.reload()
    expect(page.locator("#turn-title")).to_have_text("Turn 32")
    page.press("#tokens", "ArrowRight")
    expect(page.locator("#turn-title")).to_have_text("Turn 33")
    page.go_back()
    expect(page.locator("#turn-title")).to_have_text("Turn 32")
    page.goto(f"{client.url}/#conversations/c/turns/7")
    expect(page.locator("#turn-problems")).to_contain_text("no record")


def test_it_names_tools_and_the_cause_of_a_failure(serve, upstream, page):
    client = serve(budget=600)
    upstream.script(Answer(None, tool_calls=[tool_call("order_status")]))
    upstream.script(failure(429, "Slow down"))
    client.say("Where?", tools=[{"function": {"name": "order_status"}}])
    client.say(None, tool_results=[{"tool_call_id": "call_1", "content": "Sent."}])
    visit(page, client)
    expect(page.locator("#turn-title")).to_have_text("Turn 1, step 2")
    expect(page.locator("#turn-problems")).to_contain_text("429: Slow down")
    expect(page.locator("#failures")).to_contain_text("Slow down")
    labels = page.locator("#history .label")
    expect(labels).to_have_text(["calls order_status", "result of order_status"])
    page.click("#previous")
    expect(page.locator("#prompt .tool-names")).to_have_text("order_status")
    expect(page.locator("#turn-problems")).to_be_empty()


def test_streamed_turns_with_a_cache_a_summariser_and_redis(
    serve, upstream, page, tmp_path
):
    def model(asked):
        if asked["model"] == "summarizer":
            return json.dumps({"conclusion": SUMMARY})
        usage = {"prompt_tokens": 400, "prompt_tokens_details": {"cached_tokens": 300}}
        return Answer("It is mild, with some cloud in the morning.", usage=usage)

    upstream.default = model
    with RedisServer(tmp_path / "redis") as redis:
        client = serve(budget=1200, store=redis.url, summarizer="summarizer")
        add(client, talk(20)[:-1])

        def sends_a_summary():
            client.say("Tell me more of the weather on that day.", stream=True)
            chats = [each for each in upstream.chats if each["model"] != "summarizer"]
            return SUMMARY in str(chats[-1])

        until(sends_a_summary, 20)
        calls = len(client.get("/conversations/c").json()["turns"])
        visit(page, client)
        expect(page.locator("#prompt .ours.cm-part-digest")).to_contain_text(SUMMARY)
        expect(tile(page, "Cached tokens")).to_contain_text(f"{300 * calls:,}")
        expect(tile(page, "Bill, in tokens").locator("b")).to_have_text(
            f"{130 * calls:,}"
        )
        expect(tile(page, "Bill, in tokens")).to_contain_text("everything: ")


def test_memories_can_be_forgotten_and_redacted(serve, page):
    client = serve(budget=2000)
    said = "I'm allergic to walnuts. My phone number is 555-0134."
    client.say(said, "earlier", user="alice")
    client.say("Which cake should I bake, and what is my phone number?", user="alice")
    page.on("dialog", lambda dialog: dialog.accept())
    visit(page, client)
    expect(page.locator("#prompt")).to_contain_text("walnuts")
    page.locator("#memories li", has_text="walnuts").get_by_text("Forget").click()
    expect(page.locator("main")).not_to_contain_text("walnuts")
    expect(page.locator("#prompt")).to_contain_text("555-0134")
    page.locator("#memories li", has_text="555-0134").get_by_text("Redact").click()
    expect(page.locator("main")).not_to_contain_text("555-0134")
    page.fill("#redact-text", "cake")
    page.press("#redact-text", "Enter")
    expect(page.locator("#history")).to_contain_text("Which [redacted] should")
    expect(page.locator("#prompt-gone")).to_be_visible()
    assert client.texts("earlier")[0] == "I'm allergic to walnuts. [redacted]"


def test_text_stays_text(serve, upstream, page):
    client = serve(budget=900)
    upstream.script(
        failure(400, MARKUP), Answer(MARKUP, tool_calls=[tool_call(MARKUP)])
    )
    for _ in range(2):
        client.say(MARKUP, id=MARKUP, user=MARKUP, tools=[{"name": MARKUP}])
    path = "/conversations/" + MARKUP.replace("/", "%2F")
    client.post(f"{path}/memories", json={"text": MARKUP})
    client.post(f"{path}/pins", json={"text": MARKUP})
    visit(page, client)
    page.fill("#search", "<img")
    places = "title about prompt history answer failures pins memories conversations"
    for place in places.split():
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    assert page.locator("main img, main script, nav a img").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("width", [390, 1024])
def test_messages_are_readable_on_a_small_screen(serve, page, width):
    client = serve(budget=2000)
    client.say("我的订单号是 A-1042。" * 9 + "x" * 200, "杭州之旅" * 9, user="小林")
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, client)
    assert page.locator("#prompt .prose").bounding_box()["width"] > 300
    if width == 390:
        page.get_by_role("button", name="History").click()
    assert page.locator("#history .prose").bounding_box()["width"] > 300
    expect(page.locator("#history .prose")).to_have_attribute("lang", "zh")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_unfolded_rows_stay_open_when_a_turn_arrives(client, page):
    visit(page, client)
    fold = page.locator("#history .fold").first
    first = int(re.search(r"#(\d+)", fold.inner_text())[1]) - 1
    fold.click()
    expect(page.locator(f"#message-{first + 1}")).to_be_attached()
    client.say(QUESTION)
    expect(page.locator("#turn-title")).to_have_text("Turn 33")
    expect(page.locator(f"#message-{first + 1}")).to_contain_text("left out")


# Figures


def test_an_imported_history_has_true_turn_numbers(serve, page):
    client = serve(budget=600)
    add(client, talk(593)[:-1])
    client.say(QUESTION)
    visit(page, client)
    expect(page.locator("#turn-title")).to_have_text("Turn 595")
    expect(tile(page, "Turns").locator("b")).to_have_text("595")
    expect(page.locator("#tokens .cm-turns text")).to_have_text("595")


def test_now_has_the_servers_budget(serve, page):
    client = serve(budget=1500)
    add(client, talk(3))
    visit(page, client, "conversations/c/now")
    expect(page.locator("#turn-figures")).to_contain_text("of 1,500 tokens")


def test_the_compactions_tile_agrees_with_the_chart(serve, page):
    client = serve(budget=600)
    history = talk(40)
    for end in (3, 41, 43, 81):
        client.complete(history[:end])
    visit(page, client)
    expect(tile(page, "Turns").locator("b")).to_have_text("41")
    marks = page.locator("#tokens path.cm-compaction").count()
    expect(tile(page, "Compactions").locator("b")).to_have_text(str(marks))
    assert marks >= 2


# Changes


def test_the_mode_and_pins_act_on_the_next_prompt(client, page):
    visit(page, client)
    page.select_option("#mode", "summary")
    expect(page.locator("#turn-figures")).to_contain_text("summary")
    page.fill("#pin-text", "Prices include tax.")
    page.press("#pin-text", "Enter")
    expect(page.locator("#prompt")).to_contain_text("Prices include tax.")


def test_a_kept_proxied_conversation_has_no_controls(serve, page):
    client = serve(budget=600, keep_proxied=True)
    client.complete(talk(1))
    visit(page, client)
    expect(page.locator("#prompt")).to_contain_text(QUESTION)
    for control in ("#mode", "#pin-text", "#now"):
        expect(page.locator(control)).to_be_hidden()


def test_a_double_click_unpins_one_rule_which_can_be_restored(serve, page):
    client = serve(budget=600)
    for rule in ("Always answer in French.", "Never mention prices."):
        client.say(f"From now on: {rule}")
    pins = client.get("/conversations/c/pins").json()
    assert len(pins) == 2
    visit(page, client)
    first = page.locator("#pins button").first
    first.hover()
    page.mouse.down()
    page.mouse.up()
    expect(first).to_have_text("Restore")
    first.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("#turn-title")).to_have_text("A prompt built now")
    assert client.get("/conversations/c/pins").json() == pins[1:]
    first.click()
    expect(first).to_have_text("Unpin")
    assert client.get("/conversations/c/pins").json() == pins


def test_a_pin_larger_than_the_budget_is_refused(serve, page):
    client = serve(budget=600)
    add(client, talk(1)[:-1])
    visit(page, client)
    page.fill("#pin-text", "word " * 700)
    page.press("#pin-text", "Enter")
    expect(page.locator("#outcome")).to_contain_text("budget of 600")
    expect(page.locator("#pin-text")).not_to_be_empty()
    assert client.say("Hi").status_code == 200


def test_a_mode_that_was_not_saved_reverts_and_the_error_stays(client, page):
    visit(page, client)
    expect(page.locator("#mode")).to_be_visible()
    page.context.set_offline(True)
    page.select_option("#mode", "summary")
    expect(page.locator("#outcome")).to_contain_text("Not saved")
    expect(page.locator("#mode")).to_have_value("auto")
    page.context.set_offline(False)
    client.say("And then?")
    expect(page.locator("#turn-title")).to_have_text("Turn 33")
    expect(page.locator("#outcome")).to_contain_text("Not saved")


def test_a_change_applies_to_what_is_on_screen(serve, page):
    client = serve(budget=600)
    for id in ("slow", "shown"):
        client.say("Hi", id)
    held = []
    page.route("**/conversations/slow", lambda route: held.append(route))
    visit(page, client)
    expect(page.locator("#title")).to_have_text("shown")
    with page.expect_request("**/conversations/slow"):
        page.locator("nav a", has_text="slow").click()
    with page.expect_response("**/mode"):
        page.select_option("#mode", "summary")
    page.unroute("**/conversations/slow")
    expect(page.locator("#title")).to_have_text("slow")
    expect(page.locator("#mode")).to_have_value("auto")
    assert client.get("/conversations/shown").json()["mode"] == "summary"
    assert client.get("/conversations/slow").json()["mode"] == "auto"


# Getting in, and around


def test_it_asks_for_the_token_until_it_has_the_right_one(serve, page):
    page.goto(serve(token="open-sesame").url)
    for wrong in ("wrong", "密码"):
        page.fill("#token", wrong)
        page.press("#token", "Enter")
        expect(page.get_by_text("Not this server's token")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Not this server's token")).to_be_visible()
    page.fill("#token", "open-sesame")
    page.press("#token", "Enter")
    expect(page.locator("#welcome")).to_be_visible()
    expect(page.locator("#sign-in")).to_be_hidden()


def test_an_empty_server_gives_a_command_that_works(serve, page):
    client = serve(token="it's-$ecret")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{client.url}/#token=it's-$ecret")
    page.locator("#welcome").get_by_role("button", name="Copy").click()
    expect(page.locator("#copy-command")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    environment = clean_environment() | {"no_proxy": "127.0.0.1"}
    subprocess.run(["sh", "-c", command], env=environment, check=True)
    expect(page.locator("#answer")).to_have_text("OK.")


def test_the_filter_finds_the_oldest_of_many(serve, page, tmp_path):
    store = cm.open_store(tmp_path / "store.db")
    for number in range(205):
        store.open(f"chat-{number:03}", None)
    visit(page, serve(budget=600))
    expect(page.locator("nav a")).to_have_count(200)
    page.fill("#filter", "CHAT-000")
    expect(page.locator("nav a b")).to_have_text(["chat-000"])
