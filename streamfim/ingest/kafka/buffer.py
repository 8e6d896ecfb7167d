"""The messages that have been polled and not yet committed."""

from streamfim.core.events import Records
from streamfim.kafka.consumer import Polled
from streamfim.kafka.fetching import Position
from streamfim.kafka.messages import Message, MessageKeys, as_records, keys_of, payload_bytes

_MAX_RECORDS = 40_000
_MAX_BYTES = 32 * 2**20


class PollBuffer:
    """Gathers the messages of several polls by partition number, so that they share a chunk."""

    def __init__(self) -> None:
        self.positions: dict[int, Position] = {}  # the consumer's, just past the messages
        self.hole_ends: dict[int, int] = {}  # the offset after the last record that compaction had removed
        self._messages: dict[int, list[Message]] = {}
        self._bytes = 0

    def add(self, polled: Polled) -> None:
        """Take in the outcome of one poll."""
        self.positions = polled.positions
        self.hole_ends |= polled.hole_ends
        for number, messages in polled.messages.items():
            self._messages.setdefault(number, []).extend(messages)
            self._bytes += payload_bytes(messages)

    def is_full(self) -> bool:
        """Tell whether the buffer must be committed before the next poll."""
        return sum(map(len, self._messages.values())) >= _MAX_RECORDS or self._bytes >= _MAX_BYTES

    def records(self, number: int) -> Records:
        """Return a partition's messages in columns. They end at its position, and there may be none."""
        return as_records(self._messages.get(number, []), self.positions[number].offset)

    def keys(self, number: int) -> MessageKeys:
        """Return the keys of a partition's messages."""
        return keys_of(self._messages.get(number, []))

    def drop(self, number: int) -> None:
        """Forget one partition's messages and position."""
        self._messages.pop(number, None)
        self.positions.pop(number, None)
        self.hole_ends.pop(number, None)

    def clear(self) -> None:
        """Forget all messages and positions."""
        self.positions = {}
        self.hole_ends = {}
        self._messages = {}
        self._bytes = 0
