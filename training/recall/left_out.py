"""Measure what carries over: python training/recall/left_out.py FOLDER

Each source is left out of the fitting in turn, and the model is then tried on the sets
that are most like that source. A figure is the percent of questions with all their
evidence in a whole prompt. A set that FOLDER lacks is skipped.
"""

import argparse
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import cases
import fit
from cases import Case

import context_mode as cm
from context_mode.strategies.recall import searches
from context_mode.strategies.recall.model import Model

BUDGET = 2_000
# The sources that are left out together, and the sets that are then measured.
TRIALS = {
    ("longmemeval",): ("longmemeval",),
    ("crosswoz",): ("crosswoz",),
    ("kdconv",): ("kdconv",),
    ("memorycode",): ("memorycode",),
    ("friends",): ("locomo", "realtalk"),
    ("facts", "preferences"): ("prefeval", "memdaily"),
}


def answerable(case: Case) -> list[bool]:
    """Tell for each question whether its prompt holds all of its evidence."""
    chat = cm.Conversation(budget=BUDGET, model="gpt-4o")
    for said in case.messages:
        message = {key: value for key, value in said.items() if key != "at"}
        chat.add_messages([message], at=datetime.fromtimestamp(said["at"], UTC))
    results = []
    for question in case.questions:
        now = datetime.fromtimestamp(question.now, UTC)
        prompt = chat.build_prompt(question.text, now=now)
        sent = _squeezed("".join(message["content"] for message in prompt.messages))
        results.append(all(_squeezed(words) in sent for _, words in question.evidence))
    return results


def _squeezed(text: str) -> str:
    return "".join(text.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    examples = fit.gather(fit.all_cases(folder))
    for sources, sets in TRIALS.items():
        kept = [each for each in examples if not each.source.startswith(sources)]
        model = Model(kept[0].names, **fit.fit_ranking(kept))
        for name in sets:
            if not (folder / f"{name}.jsonl.xz").exists():
                continue
            with patch.object(searches, "model", return_value=model):
                results = [
                    result
                    for case in cases.public(folder, name)
                    for result in answerable(case)
                ]
            without = " and ".join(sources)
            print(f"{name}, without {without}: {100 * mean(results):.1f}", flush=True)


if __name__ == "__main__":
    main()
