"""Signed thinking, against a server that signs it over all that came before."""

import json
from itertools import count

import pytest
from support.anthropic_upstream import fault_of, signature_of
from support.prompts import prose, talk, user

import context_mode as cm
from context_mode.cache import cache

MODEL = "claude-opus-5-5"


class Agent:
    """Keeps a history whose replies were each signed over the prompt that was sent."""

    def __init__(self, kind, budget, history=(), model=MODEL):
        self.kind = kind
        self.options = {"format": "anthropic", "model": model, "budget": budget}
        self.chat = cm.Conversation(**self.options)
        self.chat.add_messages(history)
        self.ids = count()

    def prompt(self, **options):
        if self.kind == "conversation":
            prompt = self.chat.build_prompt(**options)
        else:
            prompt = cm.plan(self.chat.messages, **self.options, **options)
        assert fault_of({"messages": prompt.messages}) is None
        return prompt

    def reply(self, output=None, **options):
        """Answer the prompt, with a call and its result if there is an output."""
        prompt = self.prompt(**options)
        signature = signature_of(prompt.messages)
        content = [{"type": "thinking", "thinking": "Hm.", "signature": signature}]
        if output is None:
            self.chat.add_message(
                "assistant", [*content, {"type": "text", "text": "Ok."}]
            )
            return prompt
        id = f"call{next(self.ids)}"
        content.append({"type": "tool_use", "id": id, "name": "run", "input": {}})
        self.chat.add_message("assistant", content)
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        self.chat.add_message("user", [result])
        return prompt


def thinks(message):
    return '"thinking"' in json.dumps(message)


@pytest.fixture(params=["conversation", "list"])
def kind(request):
    cache.clear()
    return request.param


def test_the_pending_step_keeps_its_thinking_between_compactions(kind):
    agent = Agent(kind, 12000, [*talk(300), user("Fix the build.")])
    before = agent.reply("Started.")
    kept = 0
    for n in range(40):
        prompt = agent.reply(prose(25, n))
        if prompt.compactions == before.compactions:
            kept += thinks(prompt.messages[-2])
        before = prompt
    assert before.compactions > 1
    assert kept >= 30


def test_thinking_that_saw_documents_goes_when_they_do(kind):
    agent = Agent(kind, 9000, [user("Hello.")])
    agent.reply()
    agent.chat.add_message("user", "What does the manual say of fuses?")
    agent.reply(documents=["The manual says that fuses are 5 A."])
    agent.chat.add_message("user", "Thanks.")
    messages = agent.reply().messages
    assert [thinks(message) for message in messages[1::2]] == [True, False]
    agent.chat.add_message("user", "Bye.")
    assert thinks(agent.prompt().messages[-2])


def test_thinking_goes_if_two_prompts_may_have_been_answered(kind):
    agent = Agent(kind, 9000, [user("What does the manual say of fuses?")])
    agent.prompt()
    agent.reply("Done.", documents=["The manual says that fuses are 5 A."])
    assert not thinks(agent.prompt().messages[-2])


def test_another_process_strips_what_it_cannot_vouch_for_and_then_goes_on():
    agent = Agent("list", 6000, [*talk(300), user("Fix the build.")])
    agent.reply("One.")
    cache.clear()
    assert not thinks(agent.reply("Two.").messages[-2])
    assert thinks(agent.prompt().messages[-2])


def test_a_new_system_prompt_voids_thinking():
    agent = Agent("conversation", 9000, [user("Go.")])
    agent.chat.configure(system="Be brief.")
    agent.reply("One.")
    assert thinks(agent.prompt().messages[-2])
    agent.chat.configure(system="Be kind.")
    assert not thinks(agent.prompt().messages[-2])


@pytest.mark.parametrize("reopen", ["restart", "load"])
def test_a_reopened_conversation_knows_what_its_thinking_saw(reopen, tmp_path):
    agent = Agent("conversation", 9000, [user("Hello.")])
    agent.reply()
    agent.chat.add_message("user", "What does the manual say of fuses?")
    agent.reply(documents=["The manual says that fuses are 5 A."])
    agent.chat.add_message("user", "Replace it.")
    agent.reply("Replaced.")
    warm = agent.prompt().messages

    cache.clear()
    if reopen == "load":
        agent.chat.save(tmp_path / "chat.json")
        agent.chat = cm.Conversation.load(tmp_path / "chat.json")
    else:
        agent.chat = cm.Conversation(agent.chat.id, store=agent.chat.store)

    assert agent.prompt().messages == warm
    assert [thinks(message) for message in warm[1::2]] == [True, False, True]


def test_thinking_that_saw_a_redacted_text_goes():
    agent = Agent("conversation", 9000, [user("Hello.")])
    agent.reply()
    agent.chat.add_message("user", "Call 555-0134.")
    agent.reply("Ringing.")
    agent.chat.redact("555-0134")
    messages = agent.prompt().messages
    assert [thinks(message) for message in messages[1::2]] == [True, False]


@pytest.mark.parametrize("documents", [[], ["Bulbs are 40 W."]])
def test_after_a_restart_thinking_goes_if_it_may_have_seen_documents(documents):
    agent = Agent("list", 9000, [user("What does the manual say of fuses?")])
    agent.reply(documents=["The manual says that fuses are 5 A."])
    agent.chat.add_message("user", "And of bulbs?")
    cache.clear()
    assert not thinks(agent.reply("Found.", documents=documents).messages[1])
    assert thinks(agent.reply(documents=documents).messages[-2])
    agent.chat.add_message("user", "Thanks.")
    assert not thinks(agent.prompt().messages[1])


def test_after_a_restart_a_list_that_fits_and_has_no_documents_is_unchanged():
    agent = Agent("list", 9000, [user("Hello.")])
    agent.reply()
    agent.chat.add_message("user", "Go.")
    agent.reply("Done.")
    cache.clear()
    assert agent.prompt().messages == agent.chat.messages


def test_thinking_that_saw_documents_goes_though_no_model_is_named(kind):
    agent = Agent(kind, 9000, [user("What does the manual say of fuses?")], model=None)
    agent.reply(documents=["The manual says that fuses are 5 A."])
    agent.chat.add_message("user", "Thanks.")
    assert not thinks(agent.reply("Done.").messages[1])
    assert thinks(agent.prompt().messages[-2])
