"""What the classifier sees of a sentence. Training and the product share this, so they can't disagree."""

from itertools import combinations

from context_mode.memory.rules.reading import Sentence

_CLAUSE_ENDS = frozenset(",;:.!?。—(")
_CODE_MARKS = frozenset("={}[]<>|\\#")
# Cues that change the sense of the sentences around them, as "Write a poem" does that of "No rhymes".
_FRAMES = frozenset("make seek textwork fiction error source report once rule lasting remember".split())
_DURABLE = frozenset("lasting whenever always never allergy remember".split())
_WEAK = frozenset("stop plain and thanks aux _".split())
_NEIGHBOURS = 2


def quick_features(sentence: Sentence) -> list[str]:
    """Tokens and their pairs: cheap enough for every sentence, and enough to dismiss most."""
    tokens = sentence.tokens
    return [*tokens, *map(" ".join, zip(["^", *tokens], [*tokens, "$"], strict=True))]


def features(said: list[Sentence], number: int) -> list[str]:
    """Cues and their patterns carry over to words that no example had; tokens cover what the cues miss."""
    sentence = said[number]
    shape = _shape(sentence)
    cues = sorted(sentence.cues - _WEAK)
    if "?" in sentence.tokens[-2:]:
        cues.append("?")
    if not _CODE_MARKS.isdisjoint(sentence.tokens):
        cues.append("code")
    cues.append(f"opens-{shape[1]}")
    found = quick_features(sentence)
    found += [f"C:{cue}" for cue in cues]
    found += [f"P:{first} {second}" for first, second in combinations(cues, 2)]
    found += [f"S:{shape[i]} {shape[i + 1]}" for i in range(len(shape) - 1)]
    found += [f"S:{shape[i]} {shape[i + 1]} {shape[i + 2]}" for i in range(len(shape) - 2)]
    found.append(f"L:{len(sentence.tokens).bit_length()}")
    durable = not _DURABLE.isdisjoint(cues)
    found += [f"X:{fact} {durable:d}" for fact in _surroundings(said, number)]
    return list(dict.fromkeys(found))


def _shape(sentence: Sentence) -> list[str]:
    """The sentence as its cues, with _ for a run of other words and ^ between clauses."""
    shape = ["^"]
    for phrase in sentence.phrases:
        if phrase.tags:
            symbol = "_" if phrase.tags[0] == "plain" else phrase.tags[-1]
        elif phrase.text in _CLAUSE_ENDS:
            symbol = "^"
        else:
            symbol = "0" if phrase.text[0].isdigit() else "_"
        if symbol not in ("stop", shape[-1]):
            shape.append(symbol)
    return [*shape, "$"]


def _surroundings(said: list[Sentence], number: int) -> list[str]:
    sentence = said[number]
    facts = ["any", f"sentences-{min(len(said).bit_length(), 5)}"]
    if sentence.is_item:
        facts.append("item")
    elif _NEIGHBOURS < number < len(said) - 1 - _NEIGHBOURS:
        facts.append("middle")
    if sentence.lead:
        facts += ["lead", *(f"lead-{cue}" for cue in sorted(sentence.lead.cues - _WEAK))]
    if number:
        facts += [f"before-{cue}" for cue in sorted((said[0].cues | said[number - 1].cues) & _FRAMES)]
    if number + 1 < len(said):
        facts += [f"after-{cue}" for cue in sorted(said[-1].cues & _FRAMES)]
    return facts
