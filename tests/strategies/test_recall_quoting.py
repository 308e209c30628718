"""How quotes read."""

from datetime import timedelta, timezone

import pytest
from support.recalling import DAY, LABELS, START, assistant, user

from context_mode.formats import CHAT
from context_mode.messages.message import Entry
from context_mode.strategies.recall import Passage, quote
from context_mode.text.labels import Labels
from context_mode.text.languages import languages

HOUR = 3_600


def entries_at(*timed):
    return [
        Entry(index, CHAT.read(message), 9, START + seconds, 1)
        for index, (seconds, message) in enumerate(timed)
    ]


def whole(entries, *indexes):
    return [Passage(i, 0, len(entries[i].text), 0, entries[i].text) for i in indexes]


def test_a_skip_and_another_sitting_look_different_and_times_give_the_order():
    entries = entries_at(
        (0, user("Tea.")),
        (60, assistant("Noted.")),
        (120, user("With milk.")),
        (6 * HOUR, user("Coffee.")),
        (DAY, user("Water.")),
    )
    passages = whole(entries, 4, 0, 3, 2)
    assert quote(passages, entries, LABELS).splitlines() == [
        "[2025-03-01 09:00]",
        "user: Tea.",
        "…",
        "user: With milk.",
        "[15:00]",
        "user: Coffee.",
        "[2025-03-02]",
        "user: Water.",
    ]
    east = Labels("en", timezone(timedelta(hours=2)))
    assert "[17:00]" in quote(passages, entries, east)


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(0, 5)], "One. […]"),
        ([(5, 10)], "[…] Two. […]"),
        ([(0, 5), (10, 14)], "One. […] Six."),
        ([(5, 10), (10, 14)], "[…] Two. Six."),
        ([(0, 10), (5, 14)], "One. Two. Six."),
    ],
)
def test_each_cut_inside_a_message_is_marked(spans, expected):
    entries = entries_at((0, user("One. Two. Six.")))
    passages = [Passage(0, start, end, 0, entries[0].text) for start, end in spans]
    assert quote(passages, entries, LABELS) == f"[2025-03-01]\nuser: {expected}"


@pytest.mark.parametrize(
    ("part", "note"),
    [
        ({"type": "image_url", "image_url": {"url": "https://x.test/a"}}, "image"),
        ({"type": "file", "file": {"file_id": "file-1"}}, "file"),
    ],
)
def test_an_attachment_is_mentioned(part, note):
    entries = entries_at((0, user([{"type": "text", "text": "Ripe?"}, part, part])))
    quoted = quote(whole(entries, 0), entries, LABELS)
    assert quoted == f"[2025-03-01]\nuser: ({note} attached) Ripe?"


def test_every_language_with_labels_has_those_of_quotes():
    for language in languages().values():
        if labels := language.get("labels"):
            assert {"image_attached", "file_attached", "too_long"} <= labels.keys()


def test_a_run_of_one_persons_messages_has_one_name():
    entries = entries_at(
        (0, user("Guess what.", name="Bea")),
        (5, user("Kofi: I passed.", name="Bea")),
        (10, user("Well done!", name="Kofi")),
        (15, user("Really.", name="Kofi")),
        (20, user("Drinks?", name="Kofi")),
        (HOUR, user("Hello?", name="Kofi")),
    )
    assert quote(whole(entries, 0, 1, 2, 4, 5), entries, LABELS).splitlines() == [
        "[2025-03-01 09:00]",
        "Bea: Guess what.",
        " Kofi: I passed.",
        "Kofi: Well done!",
        "…",
        "Kofi: Drinks?",
        "[10:00]",
        "Kofi: Hello?",
    ]
