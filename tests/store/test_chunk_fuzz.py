"""Whatever a stored chunk has become, reading it gives sound events or a DamageError: kernels check no bounds."""

import json
import random
import struct

import numpy as np
import pytest
import xxhash
import zstandard

from streamfim.core.errors import DamageError
from streamfim.core.events import Events
from streamfim.core.rows import Rows
from streamfim.formats.chunk import decode_chunk, encode_chunk
from streamfim.formats.encoded_events import EncodedEvents

NAMES = ["a", "面包", 'q"\n', "007", "meta", "x" * 300]
PREFIX = 14


def some_events(dice):
    size = dice.choice([1, 2, 30])
    return Events(
        NAMES,
        Rows.from_lists([dice.choices(range(len(NAMES)), k=dice.randrange(5)) for _ in range(size)]),
        np.cumsum([dice.choice([1, 2, 2**40]) for _ in range(size)]),
        np.array([dice.randrange(-(2**45), 2**45) for _ in range(size)]),
        dice.choices(["", "1", "2"], k=size),
        dice.choices(["", "UK", "FR"], k=size),
        np.array(dice.choices([False, True], k=size)),
    )


def stored(events):
    return encode_chunk(EncodedEvents.of_events(events))


def sealed(body):
    """With a checksum that is right, so that the parser behind it is reached."""
    return struct.pack("<4sHQ", b"SFIM", 1, xxhash.xxh3_64_intdigest(body)) + body


def mutated(data, dice):
    data, at = bytearray(data), dice.randrange(len(data))
    match dice.randrange(6):
        case 0:
            del data[at:]
        case 1:
            data.insert(at, dice.randrange(256))
        case 2:
            data[at] ^= 1 << dice.randrange(8)
        case _:
            data[-1 - at // 2] = dice.choice([0, 1, 2, 127, 128, 255])
    return bytes(data)


def baskets_of(entries):
    return [set(items) for items in entries.rows.lists(np.array(entries.names, object))]


def is_read(data):
    try:
        entries = decode_chunk(data)
    except DamageError:
        return False
    assert len(baskets_of(entries)) == len(entries) == len(entries.metadata.ids)
    assert all(0 <= segment < len(entries.segment_names) for segment in entries.metadata.segments)
    return True


def test_events_come_back_as_they_went_in():
    dice = random.Random(1)
    for _ in range(200):
        events = some_events(dice)
        entries = decode_chunk(stored(events))
        assert baskets_of(entries) == baskets_of(events)
        assert [entries.segment_names[at] for at in entries.metadata.segments] == events.segments
        assert entries.metadata.ids.any(axis=1).tolist() == list(map(bool, events.ids))
        for name in ("times", "cancels"):
            assert getattr(entries.metadata, name).tolist() == getattr(events, name).tolist()
        assert entries.offsets.tolist() == events.offsets.tolist()


def test_any_change_to_the_stored_bytes_is_noticed():
    dice = random.Random(2)
    for chunk in [stored(some_events(dice)) for _ in range(20)]:
        for harmed in [mutated(chunk, dice) for _ in range(150)]:
            assert is_read(harmed) == (harmed == chunk)


def test_damage_behind_a_right_checksum_cannot_crash_the_reader():
    dice = random.Random(3)
    outcomes = []
    for body in [stored(some_events(dice))[PREFIX:] for _ in range(40)]:
        plain = zstandard.decompress(body)
        outcomes += [is_read(sealed(mutated(body, dice))) for _ in range(50)]
        outcomes += [is_read(sealed(zstandard.compress(mutated(plain, dice)))) for _ in range(150)]
    assert min(outcomes.count(True), outcomes.count(False)) > 500


@pytest.mark.parametrize(
    "change",
    [{"nodes": 0}, {"nodes": 2**62}, {"events": -1}, {"events": 10**30}, {"names": []}, {"segments": []}, {"names": 1}],
)
def test_a_header_that_lies(change):
    plain = zstandard.decompress(stored(some_events(random.Random(5)))[PREFIX:])
    end = 4 + int.from_bytes(plain[:4], "little")
    header = json.dumps(json.loads(plain[4:end]) | change).encode()
    assert not is_read(sealed(zstandard.compress(struct.pack("<I", len(header)) + header + plain[end:])))


def test_a_frame_that_claims_a_terabyte_is_not_unpacked():
    with pytest.raises(DamageError, match="too large"):
        decode_chunk(sealed(zstandard.FRAME_HEADER + b"\xe0" + struct.pack("<Q", 2**40) + b"\x01\0\0"))
