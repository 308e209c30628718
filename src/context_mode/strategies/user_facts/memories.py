"""A user's memories: which still hold, and which a message calls for."""

import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from itertools import filterfalse
from operator import attrgetter, itemgetter
from typing import NamedTuple, TypeVar

from context_mode.strategies.user_facts.extraction import Memory, Nature
from context_mode.strategies.user_facts.matters import (
    PartMatters,
    matter_of_kind,
    matters_named,
    part_matters,
    parts_of,
)
from context_mode.strategies.user_facts.news import ANY_MATTER, News
from context_mode.strategies.user_facts.traits import (
    END_CHARACTERS,
    Traits,
    topic_keys,
    traits_of,
    wording,
)
from context_mode.strategies.user_facts.withholding import Forgotten, Screen
from context_mode.text.folding import folded
from context_mode.text.rarity import rarity
from context_mode.text.sentences import ends, sentences
from context_mode.text.terms import terms
from context_mode.text.topics import key_terms

# A memory brings so many of the latest statements on each matter. With one, a wrong
# guess would hide the real news.
_MOST_NEWS = 2
# A term that more memories share does not show that news is about one of them.
_RARE_TERM_MEMORIES = 4
# Of the memories with one key, the latest are looked at. More would slow each prompt.
_MOST_PER_KEY = 60

Key = TypeVar("Key")
Item = TypeVar("Item")


class _Leads(NamedTuple):
    """What leads from a memory to news of it."""

    words_by_part: list[frozenset[str]]
    matters: set[str]


class Memories:
    """All of one user's memories, expired ones too.

    A newer one hides none but its own copies. Whether "I moved to Lyon" replaces an
    earlier home is left to the model that reads both, with their dates.
    """

    def __init__(
        self, entries: Iterable[Memory], forgotten: Forgotten | None = None
    ) -> None:
        # What is known of texts, which spares asking the sentence model. It holds for
        # any memory, so the objects that `extended` makes share it.
        self._natures: dict[str, Nature] = {}
        self._parts: dict[str, PartMatters] = {}
        self.forgotten = forgotten or Forgotten(())
        self._memories: list[Memory] = []
        self._news: list[News] = []
        self._expiries: list[float] = []
        self._by_source: dict[tuple[str | None, int | None], list[Memory]] = {}
        # The latest index, with the number of memories that had expired for it.
        self._latest: tuple[int, _MemoryIndex] | None = None
        self._add(entries, ())

    def extended(
        self,
        entries: Iterable[Memory],
        news: Iterable[News],
        natures: Mapping[str, Nature],
        parts: Mapping[str, PartMatters],
    ) -> "Memories":
        """Return these and more, reading only the new ones.

        This object stays as it is, since another thread may be using it.
        """
        self._natures.update(natures)
        self._parts.update(parts)
        more = copy(self)
        more._add(entries, news)
        return more

    def current(self, now: float) -> list[Memory]:
        """Return those not expired or repeated later, oldest first."""
        return list(self._index_at(now).memories.values())

    def matching(self, query: str, now: float) -> tuple[list[Memory], list[Memory]]:
        """Return the memories that always load, and the others that match a query.

        The first list has safety first, and the second the best match.
        """
        safety, identity = self.always(now)
        matches = self.asked_about(query, now)
        return safety + identity, [memory for memory in matches if not memory.always]

    def asked_about(self, query: str, now: float) -> list[Memory]:
        """Return the memories of either sort that match a query, the best first."""
        return self._index_at(now).search(ends(query, END_CHARACTERS))

    def always(self, now: float) -> tuple[list[Memory], list[Memory]]:
        """Return those that load unasked: on safety, and on who the user is."""
        index = self._index_at(now)
        return index.safety, index.identity

    def concerns_safety(self, memory: Memory, now: float) -> bool:
        return memory.always and self._index_at(now).traits(memory).is_safety

    def news_of(self, memory: Memory, now: float) -> list[Memory]:
        """Return its speaker's later words on each of its matters, the latest first."""
        return self._index_at(now).news_of(memory)

    def found_in(self, conversation: str, message: int) -> Sequence[Memory]:
        return self._by_source.get((conversation, message), ())

    def screen(self, now: float) -> Screen:
        """Return the screen for what is quoted from one conversation in another."""
        return Screen(self.forgotten, self._index_at(now).lapsed)

    def _add(self, entries: Iterable[Memory], news: Iterable[News]) -> None:
        """Add to a new object. No list is changed in place, since it may be shared."""
        added = list(filterfalse(self.forgotten.hides_memory, entries))
        added.sort(key=attrgetter("at"))
        told = [each for each in news if not self._hides_news(each.memory)]
        expiries = [each.expires for each in added if each.expires is not None]
        self._latest = self._latest_with(added, told, expiries)
        self._memories = self._memories + added
        self._news = self._news + told
        self._expiries = sorted(self._expiries + expiries)
        sources = (((each.conversation, each.message), each) for each in added)
        self._by_source = self._by_source.copy()
        _append_all(self._by_source, sources)

    def _latest_with(
        self, added: list[Memory], news: list[News], expiries: list[float]
    ) -> "tuple[int, _MemoryIndex] | None":
        """Return the latest index with more in it, or None if it must be made anew."""
        if self._latest is None:
            return None
        expired, index = self._latest
        if expired and min(expiries, default=math.inf) <= self._expiries[expired - 1]:
            return None
        if not index.can_take(added, news):
            return None
        return expired, index.extended(added, news)

    def _hides_news(self, news: Memory) -> bool:
        hides = self.forgotten.hides
        return any(hides(each, "user", news.at) for each in sentences(news.text))

    def _index_at(self, now: float) -> "_MemoryIndex":
        expired = bisect_right(self._expiries, now)
        latest = self._latest  # read once, since another thread may replace it
        if latest is not None and latest[0] == expired:
            return latest[1]
        unexpired = []
        lapsed = defaultdict(list)
        for memory in sorted(self._memories, key=attrgetter("at")):
            if memory.expires is None or memory.expires > now:
                unexpired.append(memory)
            else:
                lapsed[memory.at].append(memory.text)
        empty = _MemoryIndex(self._natures, self._parts, lapsed)
        index = empty.extended(unexpired, self._news)
        self._latest = (expired, index)
        return index


class _MemoryIndex:
    """The memories that hold between two expiries, indexed by their keys.

    Each has a place, which is higher the later it was said.
    """

    def __init__(
        self,
        natures: Mapping[str, Nature],
        parts: Mapping[str, PartMatters],
        lapsed: dict[float, list[str]],
    ) -> None:
        self.memories: dict[int, Memory] = {}  # by place, in order
        self.lapsed = lapsed  # the texts of those that expired, by when they were said
        self.safety: list[Memory] = []
        self.identity: list[Memory] = []
        self._natures = natures
        self._parts = parts
        self._traits: list[Traits] = []  # by place
        self._places: dict[str, list[int]] = {}
        self._newest_in_slot: dict[str | None, int] = {}
        self._identity_in_order: list[Memory] = []
        self._place_of_saying: dict[Hashable, int] = {}
        self._last_order = (-math.inf, 0)
        # What may be news of a memory, in order, by its speaker and a key. The key is
        # "#" and its matter, or else one of its terms.
        self._news_by_key: dict[tuple[str | None, str], list[Memory]] = {}
        self._news_by_memory: dict[Memory, list[Memory]] = {}
        # No other memory bears on these, so the copies of this index share them.
        self._leads_by_memory: dict[Memory, _Leads] = {}

    def can_take(self, memories: list[Memory], news: list[News]) -> bool:
        """Tell whether these come after all that it holds, and keep to their slots."""
        said = memories + [each.memory for each in news]
        if any(_order(each) <= self._last_order for each in said):
            return False
        for memory in memories:
            place = self._place_of_saying.get(_saying(memory))
            if place is not None and _sort_of(self.memories[place]) != _sort_of(memory):
                return False
        return True

    def extended(self, memories: list[Memory], news: list[News]) -> "_MemoryIndex":
        """Return a copy with more in it, in which these replace their older copies.

        No list is changed in place, since this index may share it.
        """
        more = copy(self)
        more.memories = self.memories.copy()
        more._places = self._places.copy()
        more._place_of_saying = self._place_of_saying.copy()
        more._newest_in_slot = self._newest_in_slot.copy()
        more._news_by_key = self._news_by_key.copy()
        more._news_by_memory = {}

        memories = _without_repeats(memories)
        for saying in map(_saying, memories):
            if saying in self._place_of_saying:
                more._remove(self._place_of_saying[saying])
        more._add(memories)
        more._add_news(memories, news)
        return more

    def _add(self, memories: list[Memory]) -> None:
        all_traits = list(map(self.traits, memories))
        places = []
        safety = []
        identity = []
        rows = zip(memories, all_traits, strict=True)
        for place, (memory, traits) in enumerate(rows, len(self._traits)):
            self.memories[place] = memory
            self._place_of_saying[_saying(memory)] = place
            places += [(key, place) for key in traits.keys | _speaker_keys(memory)]
            if not memory.always:
                if memory.slot and not memory.keywords:
                    self._newest_in_slot[memory.slot] = place
            elif traits.is_safety:
                safety.append(memory)
            else:
                identity.append(memory)
        self._traits = self._traits + all_traits
        _append_all(self._places, places)
        self.safety = self.safety + safety
        if identity:
            self._set_identity(self._identity_in_order + identity)

    def _remove(self, place: int) -> None:
        memory = self.memories.pop(place)
        traits = self._traits[place]
        for key in traits.keys | _speaker_keys(memory):
            places = self._places[key].copy()
            places.remove(place)
            self._places[key] = places
        for matter in self._stated_by(memory):
            news_key = memory.speaker, f"#{matter}"
            self._news_by_key[news_key] = _without(self._news_by_key[news_key], memory)
        if memory.always and traits.is_safety:
            self.safety = _without(self.safety, memory)
        elif memory.always:
            self._set_identity(_without(self._identity_in_order, memory))

    def _set_identity(self, in_order: list[Memory]) -> None:
        self._identity_in_order = in_order
        self.identity = _slots_in_turn(in_order)

    def _add_news(self, memories: list[Memory], news: list[News]) -> None:
        keyed = []
        for memory in memories:
            keyed += [(f"#{matter}", memory) for matter in self._stated_by(memory)]
        for told, matters in news:
            keyed += [(f"#{matter}", told) for matter in matters]
            if ANY_MATTER in matters:
                keyed += [(term, told) for term in key_terms(told.text)]
        keyed.sort(key=lambda pair: _order(pair[1]))
        by_speaker = (((said.speaker, key), said) for key, said in keyed)
        _append_all(self._news_by_key, by_speaker)
        said = memories + [each.memory for each in news]
        self._last_order = max(map(_order, said), default=self._last_order)

    def traits(self, memory: Memory) -> Traits:
        return traits_of(memory.text, memory.keywords, self._natures.get(memory.text))

    def search(self, query: str) -> list[Memory]:
        """Return the memories that a query matches, best first."""
        if not self._places:
            return []
        read = folded(query)
        stems = frozenset(terms(query))
        asked = {*stems, *topic_keys(query, "asks")}
        # A key may be one character, such as 猫, or the first of a keyword.
        asked.update(read)
        if not query.isascii():
            # Without its general words, unspaced text may give other terms.
            asked |= key_terms(query)
        places = {
            place
            for key in asked
            for place in self._places.get(key, ())[-_MOST_PER_KEY:]
        }

        matches = []
        for place in places:
            keywords = self.memories[place].keywords
            traits = self._traits[place]
            named = _speaker_keys(self.memories[place]) & asked
            shared = (traits.keys & asked) | named
            if keywords:
                is_match = any(_has_keyword(word, read, stems) for word in keywords)
            else:
                is_match = len(shared) > 1 or bool(shared & traits.central_keys)
                is_match = is_match or (bool(named) and self.memories[place].always)
            if is_match:
                # The user's own keywords come first, then rare keys, then the newest.
                matches.append((bool(keywords), self._weight_of(shared), place))
        ranked = [place for _, _, place in sorted(matches, reverse=True)]
        return [self.memories[place] for place in self._with_newer_values(ranked)]

    def news_of(self, memory: Memory) -> list[Memory]:
        news = self._news_by_memory.get(memory)
        if news is None:
            news = self._find_news(memory)
            self._news_by_memory[memory] = news
        return news

    def _find_news(self, memory: Memory) -> list[Memory]:
        # First what shares a rare word with it, such as a name.
        by_word = []
        for words in self._leads(memory).words_by_part:
            by_word += self._latest_after(memory, filter(self._is_rare, words))[:1]
        found = dict.fromkeys(by_word)
        covered: set[str] = set()
        pending = [*found, memory]
        while pending:
            earlier = pending.pop()
            for matter in sorted(self._leads(earlier).matters - covered):
                covered.add(matter)
                later = self._latest_after(earlier, [f"#{matter}"])
                if by_word or earlier is not memory:
                    later = later[:1]
                found.update(dict.fromkeys(later))
                # News may state more, which has news of its own.
                pending += later
        return sorted(found, key=_order, reverse=True)

    def _leads(self, memory: Memory) -> _Leads:
        leads = self._leads_by_memory.get(memory)
        if leads is None:
            leads = _Leads(self._words_by_part(memory), self._matters_of(memory))
            self._leads_by_memory[memory] = leads
        return leads

    def _words_by_part(self, memory: Memory) -> list[frozenset[str]]:
        """Return the terms by which news may name each thing that a memory states."""
        parts = parts_of(memory.text)
        if len(parts) > 1 and not memory.keywords:
            return [key_terms(part) for part in parts]
        own_terms = key_terms(ends(memory.text, END_CHARACTERS))
        return [own_terms & self.traits(memory).central_keys]

    def _matters_of(self, memory: Memory) -> set[str]:
        """Return the matters whose news bears on a memory."""
        matters = self._stated_by(memory) | matters_named(memory.text)
        if matter := matter_of_kind(self.traits(memory).kind):
            matters.add(matter)
        if memory.always:
            matters.update(self._parts_of(memory).hinted)
        return matters

    def _stated_by(self, memory: Memory) -> set[str]:
        """Return the matters on which a memory is news to earlier ones."""
        matters = set()
        if matter := matter_of_kind(memory.slot):
            matters.add(matter)
        if memory.expires is None:
            matters.update(self._parts_of(memory).stated)
        return matters

    def _parts_of(self, memory: Memory) -> PartMatters:
        return self._parts.get(memory.text) or part_matters(memory.text)

    def _latest_after(self, memory: Memory, keys: Iterable[str]) -> list[Memory]:
        """Return what its speaker said under these keys after it, the latest first."""
        later = []
        for key in sorted(keys):
            latest = self._news_by_key.get((memory.speaker, key), [])[-_MOST_NEWS:]
            later += [news for news in latest if _order(news) > _order(memory)]
        return sorted(later, key=_order, reverse=True)

    def _is_rare(self, term: str) -> bool:
        return len(self._places.get(term, ())) <= _RARE_TERM_MEMORIES

    def _with_newer_values(self, places: list[int]) -> list[int]:
        """Put the newest value of a slot before any older one."""
        found = {}
        for place in places:
            newest = self._newest_in_slot.get(self.memories[place].slot, place)
            found.update(dict.fromkeys([max(newest, place), place]))
        return list(found)

    def _weight_of(self, keys: Iterable[str]) -> float:
        total = len(self.memories)
        return math.fsum(rarity(len(self._places[key]), total) for key in keys)


def _append_all(
    lists: dict[Key, list[Item]], pairs: Iterable[tuple[Key, Item]]
) -> None:
    """Replace the list of each key by a new one, with its items at the end."""
    added = defaultdict(list)
    for key, item in pairs:
        added[key].append(item)
    for key, items in added.items():
        lists[key] = lists.get(key, []) + items


def _without(memories: list[Memory], memory: Memory) -> list[Memory]:
    return [each for each in memories if each is not memory]


def _sort_of(memory: Memory) -> tuple[str | None, bool]:
    return memory.slot, memory.always


def _saying(memory: Memory) -> Hashable:
    """Return the same for two memories of which one repeats the other."""
    return wording(memory.text), memory.keywords, memory.speaker


def _order(memory: Memory) -> tuple[float, int]:
    return memory.at, memory.message or 0


def _speaker_keys(memory: Memory) -> frozenset[str]:
    """Return the terms of a speaker's name, by which others ask about them."""
    if memory.speaker is None:
        return frozenset()
    return frozenset(terms(memory.speaker))


def _without_repeats(memories: list[Memory]) -> list[Memory]:
    """Keep the latest copy of what one speaker said several times."""
    latest: dict[Hashable, Memory] = {}
    for memory in memories:
        key = _saying(memory)
        latest.pop(key, None)
        latest[key] = memory
    return list(latest.values())


def _slots_in_turn(memories: list[Memory]) -> list[Memory]:
    """Put the newest of each slot first, so that ten jobs don't crowd out a name."""
    newer_in_slot: Counter[tuple[str | None, str | None]] = Counter()
    ranked = []
    for memory in reversed(memories):
        slot = memory.slot, memory.speaker
        ranked.append((newer_in_slot[slot], memory))
        newer_in_slot[slot] += 1
    return [memory for _, memory in sorted(ranked, key=itemgetter(0))]


def _has_keyword(keyword: str, query: str, stems: frozenset[str]) -> bool:
    """Tell whether a folded query with these stems holds a keyword.

    An English one matches in any inflection. Others, and such as C++, match as written.
    """
    read = folded(keyword).strip()
    if not read:
        return False
    if not read.isascii():
        return read in query
    wanted = terms(read)
    if wanted and read[-1].isalnum():
        return stems.issuperset(wanted)
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(read)}(?![a-z0-9])", query))
