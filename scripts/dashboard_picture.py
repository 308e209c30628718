"""Renews docs/dashboard.png: examples/cafe.jsonl, told to a scripted model.

It needs the development extras and Chromium. Run it from the repository's root.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, "tests")

from support.serving import Client, in_thread
from support.upstream import Answer, Upstream

BUDGET = 900
SIZE = {"width": 1280, "height": 1000}
OTHERS = {"support-4182": "u19", "release-notes": "maya", "hangzhou-trip": "u4"}


def tell(client: Client, upstream: Upstream) -> None:
    for id, user in OTHERS.items():
        client.say("Hello", id, user=user)
    lines = Path("examples/cafe.jsonl").read_text("utf-8").splitlines()
    system, *messages = [json.loads(line)["content"] for line in lines]
    for question, answer in zip(messages[::2], messages[1::2], strict=True):
        upstream.script(Answer(answer, pause=0.1))
        client.say(question, "cafe", user="maya", system=system).raise_for_status()


def photograph(client: Client) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=SIZE)
        page.goto(f"{client.url}/#token={client.owner_token}")
        page.locator("#history article").first.wait_for()
        page.screenshot(path="docs/dashboard.png")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Upstream(models=["local-model"]) as upstream,
        in_thread(
            upstream=upstream.url, store=f"{folder}/a.db", budget=BUDGET
        ) as client,
    ):
        tell(client, upstream)
        photograph(client)


if __name__ == "__main__":
    main()
