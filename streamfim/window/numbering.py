"""Small numbers for things that come and go with their events, such as segments."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

from streamfim.core.rows import Array

Key = TypeVar("Key", bound=Hashable)


class Numbering(Generic[Key]):
    """Gives a key a number for as long as an event has it, and then uses the number again. The blank key is 0."""

    def __init__(self, blank: Key) -> None:
        self.numbers = {blank: 0}
        self.keys = [blank]  # by number; a free number still has its last key
        self._events = [0]  # by number
        self._free: list[int] = []

    @property
    def is_used(self) -> bool:
        """Whether any event has another key than the blank one."""
        return len(self.numbers) > 1

    def hold(self, keys: Sequence[Key], indexes: Array) -> Array:
        """Number the keys of new events, which are given as indexes into `keys`."""
        counts = np.bincount(indexes).tolist()
        numbers = [self._hold(key, events) if events else 0 for key, events in zip(keys, counts, strict=False)]
        return np.array(numbers, np.int32).take(indexes)

    def release(self, numbers: Array) -> None:
        """Take note that events with these numbers have gone."""
        counts = np.bincount(numbers)
        for number in np.flatnonzero(counts).tolist():
            self._events[number] -= int(counts[number])
            if number and not self._events[number]:
                del self.numbers[self.keys[number]]
                self._free.append(number)

    def _hold(self, key: Key, events: int) -> int:
        number = self.numbers.get(key)
        if number is None:
            if not self._free:
                self._free.append(len(self.keys))
                self.keys.append(key)
                self._events.append(0)
            number = self.numbers[key] = self._free.pop()
            self.keys[number] = key
        self._events[number] += events
        return number
