"""The windows and margins of hosted models, and what their media cost."""

import base64
import io
import json
import struct
import subprocess
import sys
import wave
import zipfile
import zlib
from pathlib import Path

import pytest
from support.prompts import prose, talk, user

import context_mode as cm
from context_mode.messages.models import facts_of

SCRIPT = Path(__file__).parents[2] / "scripts/update_windows.py"


@pytest.mark.parametrize(
    "model",
    [
        "gpt-5.4",
        "gpt-5.6",
        "gpt-6",
        "openai/gpt-6-sol",
        "gemini-4",
        "deepseek-v4",
        "claude-sonnet-4-6",
        "anthropic/claude-opus-4.7",
        "claude-opus-5@20260101",
        "us.anthropic.claude-opus-5",
        "kimi-k3",
        "grok-4.3",
    ],
)
def test_a_window_of_about_a_million(model):
    assert 900_000 < facts_of(model).window < 1_100_000


@pytest.mark.parametrize(
    ("model", "budget"),
    [
        ("gpt-5", 272_000),
        ("gpt-5.1-codex", 272_000),
        ("gpt-5.4-mini", 272_000),
        ("claude-3-5-sonnet-latest", 140_000),
        ("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 140_000),
        ("qwen3-max", 180_633),
        ("mistral-medium-latest", 183_500),
        ("glm-4.7", 140_000),
        ("us.amazon.nova-lite-v1:0", 210_000),
    ],
)
def test_the_budget_of_a_hosted_model(model, budget):
    assert cm.Settings(model=model).budget_for() == budget


@pytest.mark.parametrize(
    "model",
    ["qwen3", "qwen3-30b-a3b", "deepseek-r1", "mistral-small", "ollama/glm-4.7"],
)
def test_a_model_that_may_be_local_has_no_window(model):
    assert facts_of(model).window is None


@pytest.mark.parametrize(
    ("model", "margin"),
    [
        ("claude-sonnet-4-20250514", 1.2),
        ("claude-opus-4-6", 1.2),
        ("anthropic/claude-opus-4.7", 1.55),
        ("global.anthropic.claude-fable-5-1", 1.55),
        ("kimi-k3", 1.15),
        ("gpt-6", 1),
    ],
)
def test_the_margin_follows_the_tokenizer(model, margin):
    assert cm.Settings(model=model).safety == margin


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_prompt_fits_a_model_with_a_small_vocabulary(language):
    history = talk(100, language=language)
    messages = cm.fit(history, 2000, model="smollm2:135m")
    tokenizer = "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert cm.plan(messages, 100_000, tokenizer=tokenizer).tokens <= 2000


def test_chinese_fits_an_unknown_model_whose_vocabulary_is_middling():
    history = talk(100, language="zh")
    messages = cm.fit(history, 2000, model="my-alias")
    assert cm.plan(messages, 100_000, tokenizer="cl100k_base").tokens <= 2000


@pytest.mark.parametrize("model", ["qwen3:8b", "Llama-3.1-8B", "deepseek-chat"])
def test_chinese_is_not_counted_higher_for_a_large_vocabulary(model):
    history = talk(10, language="zh")
    counted = cm.plan(history, 100_000, model=model).counted
    assert counted == cm.plan(history, 100_000).counted


def test_a_tokenizer_that_is_better_than_we_feared_is_not_taken_for_truncation():
    chat = cm.Conversation(model="my-alias", budget=100_000)
    chat.add_messages(talk(100, language="zh"))
    plain = cm.plan(chat.messages, 100_000).counted
    chat.build_prompt()
    assert not chat.record_usage({"prompt_tokens": int(0.65 * plain)}).truncated
    assert chat.record_usage({"prompt_tokens": plain // 3}).truncated


def test_the_script_takes_the_makers_chat_models(tmp_path):
    def entry(provider, tokens, mode="chat"):
        return {"litellm_provider": provider, "max_input_tokens": tokens, "mode": mode}

    table = {
        "xai/Grok-9": entry("xai", 900),
        "reseller/grok-9": entry("reseller", 100),
        "us.amazon.nova-9": entry("bedrock", 700),
        "eu.amazon.nova-9": entry("bedrock", 600),
        "dashscope/qwen9-32b": entry("dashscope", 500),
        "text-embedding-9": entry("openai", 400, "embedding"),
    }
    wheel = tmp_path / "litellm-9.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as file:
        name = "litellm/model_prices_and_context_window_backup.json"
        file.writestr(name, json.dumps(table))
        file.writestr("litellm-9.0.dist-info/licenses/LICENSE", "MIT License")
    output = tmp_path / "windows.tsv"
    subprocess.run([sys.executable, SCRIPT, wheel, "--output", output], check=True)
    lines = output.read_text().splitlines()
    assert lines[-3:] == ["# MIT License", "amazon.nova-9\t600", "grok-9\t900"]


def encoded(content):
    return base64.b64encode(content).decode()


def png(width, height):
    return (
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + b"\0" * 9
    )


def wav(seconds):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((2, 2, 44100, 0, "NONE", ""))
        sound.writeframes(bytes(4 * 44100 * seconds))
    return file.getvalue()


def mp4(seconds):
    header = b"mvhd" + bytes(12) + struct.pack(">II", 600, 600 * seconds)
    return b"\0\0\0\x18ftypisom" + bytes(900_000) + header


SCAN = b"%PDF-1.4\n<</Type /Pages>>\n<</Type /Page>>\n" + bytes(3_000_000)
PACKED = (
    b"%PDF-1.5\n<</Type/ObjStm/Filter/FlateDecode>>\nstream\n"
    + zlib.compress(b"<</Type/Page/Parent 1 0 R>>" * 7)
    + b"\nendstream"
)


def cost(block, model, format="chat"):
    def counted(*blocks):
        message = user(list(blocks))
        if format == "gemini":
            message = {"role": "user", "parts": list(blocks)}
        return cm.plan([message], 500_000, model=model, format=format).counted

    return counted(block) - counted()


@pytest.mark.parametrize(
    ("model", "kind", "content", "tokens"),
    [
        ("gemini-2.5-pro", "application/pdf", SCAN, 258),
        ("gemini-3.5-flash", "application/pdf", SCAN, 560),
        ("gemini-3.5-flash", "application/pdf", PACKED, 7 * 560),
        ("gemini-3.5-flash", "audio/wav", wav(10), 320),
        ("gemini-3.5-flash", "video/mp4", mp4(10), 3000),
        ("gemini-3.5-flash", "video/mp4", mp4(10)[:12], 1000),
        ("gemini-3.5-flash", "image/png", png(64, 64), 1120),
        ("gemini-2.5-pro", "image/png", png(64, 64), 258),
        ("gemini-3.5-flash", "text/plain", b" word" * 5000, 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_geminis_media(model, kind, content, tokens):
    part = {"inlineData": {"mimeType": kind, "data": encoded(content)}}
    assert cost(part, model, "gemini") == pytest.approx(tokens, abs=1)


@pytest.mark.parametrize(
    ("model", "detail", "tokens"),
    [("gpt-5.5", "auto", 12000), ("gpt-6", None, 12000), ("gpt-6", "high", 3000)],
)
def test_a_large_image_on_newer_models(model, detail, tokens):
    url = f"data:image/png;base64,{encoded(png(4000, 3000))}"
    block = {"type": "image_url", "image_url": {"url": url, "detail": detail}}
    assert cost(block, model) == tokens


def test_a_video_is_not_counted_as_text():
    url = f"data:video/mp4;base64,{encoded(mp4(2))}"
    assert cost({"type": "video_url", "video_url": {"url": url}}, "kimi-k3") == 600


def test_a_pdf_inside_a_server_tools_result_is_not_counted_as_text():
    source = {"type": "base64", "media_type": "application/pdf", "data": encoded(SCAN)}
    page = {
        "type": "web_fetch_result",
        "content": {"type": "document", "source": source},
    }
    block = {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": page}
    assert 2000 < cost(block, "claude-opus-5", "anthropic") < 2100


@pytest.mark.parametrize("format", ["chat", "anthropic"])
def test_a_plain_text_document_is_counted_as_text(format):
    source = {"type": "text", "media_type": "text/plain", "data": prose(600)}
    document = cost({"type": "document", "source": source}, "claude-opus-5", format)
    text = cost({"type": "text", "text": prose(600)}, "claude-opus-5", format)
    assert document == pytest.approx(text, abs=40)
