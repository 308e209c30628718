"""The Python blocks of the docs run, top to bottom, and their links lead somewhere."""

import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from support.upstream import Upstream

import context_mode as cm

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(
    r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL
)
LINK = re.compile(r"\]\((?P<file>[\w./-]*)(?:#(?P<anchor>[^)]+))?\)")


def examples_of(page):
    return BLOCK.findall(page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    words = [re.sub(r"[^\w -]", "", heading) for heading in headings]
    return {each.lower().replace(" ", "-") for each in words}


@pytest.mark.parametrize(
    "page", list(filter(examples_of, PAGES)), ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = compile("\n".join(examples_of(page)), str(page), "exec")
    with Upstream(models=["gpt-4o"]) as upstream:
        monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        exec(program, {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in LINK.finditer(page.read_text("utf-8")):
        target = page.parent / (link["file"] or page.name)
        assert target.exists(), link[0]
        if link["anchor"]:
            assert link["anchor"] in anchors_of(target), link[0]


def test_every_setting_is_described():
    page = (ROOT / "docs/settings.md").read_text("utf-8")
    names = [field.name for field in fields(cm.Settings)]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_demo_shows_the_rule_and_the_order_number():
    shown = subprocess.run(
        [sys.executable, ROOT / "examples/demo.py"],
        capture_output=True,
        check=True,
        text=True,
    ).stdout
    assert "The rule survived" in shown and "The order number survived" in shown
