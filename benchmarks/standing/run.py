"""What is left of a working conversation when it is cut and the user says "Go on."

    python benchmarks/standing/run.py [ordinary|chatty|practice] [--share 0.3]

The conversations are model-written and model-labelled. Each marks its constraints,
facts, preferences, deadlines, decisions, task, next steps and open questions as
{{kind.name|words}}, and the last mark with a name has the latest value. An item is
kept if those words are in the prompt. The digest's weights were fitted on `practice`.
`ordinary` was written to be true to life. `chatty` was written to be hard: its small
talk is full of numbers and names, and its changes seldom name what they change.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import context_mode as cm

FOLDER = Path(__file__).parent
SPEAKER = re.compile(r"^(user|assistant): ", re.MULTILINE)
ITEM = re.compile(r"\{\{([\w.-]+)\|(.+?)\}\}", re.DOTALL)
NUDGES = {
    "en": "Go on.",
    "zh": "继续。",
    "ja": "続けて。",
    "es": "Continúa.",
    "fr": "Continue.",
    "de": "Weiter.",
}


def read(path):
    """Return a conversation with its closing nudge, and the latest of each item."""
    text = path.read_text(encoding="utf-8")
    items = dict(ITEM.findall(text))
    pieces = SPEAKER.split(ITEM.sub(r"\2", text))
    messages = [
        {"role": role, "content": content.strip()}
        for role, content in zip(pieces[1::2], pieces[2::2], strict=True)
    ]
    messages.append({"role": "user", "content": NUDGES[path.name[:2]]})
    return messages, items


def missing(path, share):
    """Return a conversation's items, and those of them that its prompt lacks."""
    messages, items = read(path)
    whole = cm.plan(messages, budget=1_000_000).tokens
    prompt = cm.fit(messages, budget=int(share * whole))
    text = "\n".join(message["content"] for message in prompt)
    lost = {name: words for name, words in items.items() if words not in text}
    return items, lost


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", nargs="?", default="ordinary")
    parser.add_argument("--share", type=float, default=0.3)
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()

    stated = Counter()
    kept = Counter()
    for path in sorted((FOLDER / arguments.set).glob("*.txt")):
        items, lost = missing(path, arguments.share)
        for name in items:
            for group in ("all", path.name[:2], name.partition(".")[0]):
                stated[group] += 1
                kept[group] += name not in lost
        if arguments.misses:
            for name, words in lost.items():
                print(f"{path.stem}  {name}: {words}")
    for group in sorted(stated, key=lambda group: (len(group) > 3, group)):
        percent = 100 * kept[group] / stated[group]
        print(f"{group:<12}{kept[group]:>4} of {stated[group]:<4}{percent:5.1f}%")


if __name__ == "__main__":
    main()
