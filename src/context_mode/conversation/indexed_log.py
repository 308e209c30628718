"""A list of typed messages, with an index for each of the settings in use."""

from collections.abc import Callable, Hashable

from context_mode.formats import Codec
from context_mode.loading import index_key, new_index
from context_mode.lru import LRUCache
from context_mode.messages.message import Message
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.settings import Settings

_MOST_INDEXES = 2
_CHARACTERS_PER_MESSAGE = 200  # about what its objects take, beside its text


class IndexedLog:
    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.messages: list[Message] = []
        self.times: list[float | None] = []
        self.characters = 0  # its weight in the cache
        self._indexes: LRUCache[Hashable, HistoryIndex] = LRUCache(_MOST_INDEXES)

    def __len__(self) -> int:
        return len(self.messages)

    def append(self, message: Message, at: float | None) -> None:
        self.messages.append(message)
        self.times.append(at)
        self.characters += self._size_of(message)

    def truncate(self, length: int) -> None:
        self.characters -= sum(map(self._size_of, self.messages[length:]))
        del self.messages[length:]
        del self.times[length:]
        for index in self._indexes.values():
            index.truncate(length)

    def replace_opening(self, system: Message) -> None:
        self.characters += self._size_of(system) - self._size_of(self.messages[0])
        self.messages[0] = system
        for index in self._indexes.values():
            if len(index):
                index.replace_opening(system)

    def index(
        self, settings: Settings, make: Callable[[], HistoryIndex] | None = None
    ) -> HistoryIndex:
        """Return the index for these settings. `make` may give a new one a start."""
        key = index_key(settings)
        index = self._indexes.pop(key)  # it stays out if an error leaves it half done
        if index is None:
            index = make() if make else new_index(self.codec, settings)
        self.fill(index)
        self._indexes.put(key, index)
        return index

    def fill(self, index: HistoryIndex) -> None:
        start = len(index)
        index.extend(self.messages[start:], self.times[start:])

    def has_index(self, settings: Settings) -> bool:
        return index_key(settings) in self._indexes

    def drop_indexes(self) -> None:
        self._indexes.clear()

    def _size_of(self, message: Message) -> int:
        return _CHARACTERS_PER_MESSAGE + self.codec.size_of(message.payload)
