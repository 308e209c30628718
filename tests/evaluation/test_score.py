import json
import lzma

import pytest
from click.testing import CliRunner
from support.exports import as_lines
from support.natives import WRITERS, step, translated
from support.prompts import prose

from context_mode.cli import score
from context_mode.errors import InputError

FACT = "The spare key to the boathouse is under the green flowerpot."
RULE = "From now on, always answer in French."
ALLERGY = "I am allergic to peanuts."


def talk(*openings, exchanges=40):
    said = [*openings, *(prose(3, seed) for seed in range(exchanges))]
    messages = []
    for number, text in enumerate(said):
        messages.append({"role": "user", "content": text})
        messages.append({"role": "assistant", "content": prose(3, 100 + number)})
    return messages


def question(text="Where is the spare key to the boathouse?", **fields):
    return {"text": text, "evidence": [{"message": 0, "text": FACT}]} | fields


def labelled(*questions, **fields):
    return {"messages": talk(FACT), "questions": list(questions)} | fields


def invoke(*arguments):
    words = ["--budget", "600", *map(str, arguments)]
    return CliRunner().invoke(score.command, words, catch_exceptions=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labelled.jsonl"


@pytest.fixture
def figures(path):
    def score_all(conversations, *flags):
        path.write_text(as_lines(conversations))
        (result,) = json.loads(invoke(path, "--json", *flags).stdout)["files"]
        return result

    return score_all


@pytest.mark.parametrize("format", WRITERS)
def test_a_search_finds_old_evidence_and_a_window_does_not(figures, format):
    history = translated(WRITERS[format], talk(FACT))
    result = figures([labelled(question(), messages=history)])
    assert result["questions"]["percent"] == {
        "context-mode": 100,
        "BM25": 100,
        "BM25 with neighbours": 100,
        "sliding window": 0,
    }
    assert result["rules"] is result["steps"] is result["unrelated"] is None


def test_a_question_counts_only_with_all_its_evidence(figures, path):
    both = [{"message": 0}, {"message": 21}]
    questions = [question(kind="one"), question(kind="two", evidence=both)]
    result = figures([labelled(*questions)], "--mode", "full")["questions"]
    assert result["percent"]["context-mode"] == 0
    assert result["kinds"]["one"]["percent"]["BM25"] == 100
    assert result["kinds"]["two"]["percent"]["BM25"] == 0
    assert result["missed"][0]["evidence"] == [{"message": 0, "text": FACT}]
    report = invoke(path, "--mode", "full", "--misses").stdout
    assert f"needs message 0: {FACT}" in report


def test_across_sittings_the_evidence_comes_from_another_conversation(figures):
    messages = talk(FACT, exchanges=1)
    for number, message in enumerate(messages):
        message["at"] = f"2025-03-0{1 + number // 2}T09:00:00"
    conversations = [labelled(question(), messages=messages)]

    def ours(*flags):
        return figures(conversations, *flags)["questions"]["percent"]["context-mode"]

    assert ours("--across") == 100
    # Full mode quotes nothing, so it has the evidence only in one conversation.
    assert ours("--mode", "full") == 100
    assert ours("--mode", "full", "--across") == 0


def test_questions_without_evidence_are_measured_and_not_scored(figures):
    conversation = labelled(question(), question("What is 6 times 7?", evidence=[]))
    result = figures([conversation, conversation], "--unrelated", "Hi!", "--first", 1)
    assert result["questions"]["count"] == 1
    unrelated = result["unrelated"]
    assert unrelated["count"] == 2
    assert 0 < unrelated["last_message_tokens"] < unrelated["prompt_tokens"] <= 600


def test_pins_and_memories_are_compared_with_the_labels(figures):
    messages = talk(RULE, "Thanks.", "Never use emoji.", ALLERGY, exchanges=0)
    conversation = {
        "messages": messages,
        "rules": [{"message": 0, "text": RULE}, {"message": 2}],
        "arguable": [{"message": 6}],
        "facts": [{"message": 6}],
    }
    result = figures([conversation])
    assert result["rules"] == {
        "user_messages": 4,
        "labelled_messages": 2,
        "found": 50,
        "finds": 3,
        "right": 66.7,
    }
    assert result["facts"]["found"] == 100


@pytest.mark.parametrize("format", WRITERS)
def test_a_step_counts_if_its_prompt_shows_the_identifiers_it_uses(figures, format):
    writer = WRITERS[format]
    history = writer.user("Fix the failing test.")
    history += writer.reply("I will look at src/legacy/parser.py", [("a", "ls", {})])
    history += writer.results([(("a", "ls", {}), "It is there.")])
    for number in range(8):
        history += step(writer, f"c{number}", prose(12, number))
    history += step(writer, "last", "Done.", path="src/legacy/parser.py")
    steps = figures([history])["steps"]
    assert steps["count"] == 1
    assert steps["percent"]["masking old results"] == 100
    assert steps["percent"]["sliding window"] == 0


def test_a_compressed_file_gives_the_same_figures(figures, path):
    plain = figures([labelled(question())])
    packed = lzma.compress(path.read_bytes())
    path.write_bytes(packed)
    assert json.loads(invoke(path, "--json").stdout)["files"] == [plain]
    path.write_bytes(packed[:-20])
    with pytest.raises(InputError, match=r"labelled\.jsonl: it is a damaged xz file"):
        invoke(path)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (labelled(question(text=" ")), 'question 1: it has no "text"'),
        (labelled(question(evidence=None)), 'question 1: it has no "evidence"'),
        (labelled(question(at="Monday")), "question 1: its time is 'Monday'"),
        (labelled(question(evidence=[{"message": 82}])), "from 0 to 81"),
        (labelled(rules=[{"message": 1, "text": FACT}]), "is not in message 1"),
        (labelled(facts=[{"text": FACT}]), 'item 1 of "facts": it has no "message"'),
        (labelled("Why?"), '"questions" must be a list of objects'),
        (labelled(messages=[{"role": "judge", "content": "Hi"}]), "message 1"),
        (labelled(messages=[]), "it holds no messages"),
    ],
)
def test_a_broken_file_is_refused_with_its_line_and_the_cause(path, broken, cause):
    path.write_text(as_lines([labelled(question())]) + "\n" + as_lines([broken]))
    with pytest.raises(InputError) as raised:
        invoke(path)
    assert str(raised.value).startswith(f"{path}, conversation 2 (line 3): ")
    assert cause in str(raised.value)


def test_a_file_without_labels_is_refused(path):
    path.write_text(json.dumps(talk()))
    with pytest.raises(InputError, match="there is nothing to score"):
        invoke(path)
