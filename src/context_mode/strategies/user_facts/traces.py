"""What marks hold of a redacted text: hashes, from which a short one can be guessed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from context_mode.strategies.user_facts.forgetting import Mark, fingerprint, hashed
from context_mode.strategies.user_facts.withholding import fingerprints_in
from context_mode.text.sentences import sentences
from context_mode.text.topics import key_terms


class Traces:
    """The hashes that go with one text, as `redact` replaces it in others."""

    def __init__(self, text: str, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._placeholder = redact(text)
        self._terms: set[str] = set()
        # For each fingerprint that goes, those of its sentences once they are redacted.
        self._successors: dict[str, set[str]] = defaultdict(set)
        self.add([text])

    def add(self, texts: Iterable[str]) -> None:
        """Take in texts that hold it, as they were before the redaction."""
        for text in texts:
            unchanged = set(sentences(self._redact(text)))
            for old in {text, *sentences(text)} - unchanged:
                self._add_sentence(old)

    def renewed(self, mark: Mark) -> list[Mark]:
        """Return the marks that hide a mark's sentences in their redacted form."""
        successors = sorted(self._successors.get(mark.fingerprint, ()))
        return [Mark(mark.at, each, is_sure=mark.is_sure) for each in successors]

    def hashes_among(self, marks: list[Mark]) -> set[str]:
        """Return the hashes in these marks that may give the text away.

        The sentence of a fingerprint may be gone, as with a deleted conversation. So
        any counts that was made at the same moment as a hash of the text's terms.
        """
        suspects: set[str] = set()
        moments = set()
        for mark in marks:
            if mark.terms & self._terms:
                suspects |= mark.terms & self._terms
                moments.add(mark.at)
        for mark in marks:
            if mark.at in moments or mark.fingerprint in self._successors:
                suspects.add(mark.fingerprint)
        return suspects - {""}

    def without(self, mark: Mark, hashes: set[str]) -> Mark:
        """Return a mark less some hashes."""
        if mark.fingerprint in hashes:
            mark = replace(mark, fingerprint="")
        if mark.terms.isdisjoint(hashes):
            return mark
        terms = mark.terms - hashes
        if terms:
            # What is left of "I live in Porto" must not hide each sentence with "live".
            terms |= hashed(key_terms(self._placeholder))
        return replace(mark, terms=terms)

    def _add_sentence(self, old: str) -> None:
        new = self._redact(old)
        if new == old:  # the text runs on into another sentence
            new = self._placeholder
        self._terms |= hashed(key_terms(old) - key_terms(new))
        for each in fingerprints_in(old) - fingerprints_in(new):
            self._successors[each].add(fingerprint(new))


def hashes_of(text: str) -> set[str]:
    """Return every hash by which a mark could hide a part of a text."""
    hashes = {fingerprint(text)}
    for sentence in sentences(text):
        hashes |= fingerprints_in(sentence) | hashed(key_terms(sentence))
    return hashes
