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
from streamfim.formats.encoded_events import CANCEL, EncodedEvents

NAMES = ["a", "面包", 'q"\n', "007", "meta", "x" * 300]
HEADER_BYTES = 14  # the magic, the version and the checksum


def random_events(rng):
    size = rng.choice([1, 2, 30])
    return Events(
        NAMES,
        Rows.from_lists([rng.choices(range(len(NAMES)), k=rng.randrange(5)) for _ in range(size)]),
        np.cumsum([rng.choice([1, 2, 2**40]) for _ in range(size)]),
        np.array([rng.randrange(-(2**45), 2**45) for _ in range(size)]),
        rng.choices(["", "1", "2"], k=size),
        rng.choices(["", "UK", "FR"], k=size),
        np.array(rng.choices([False, True], k=size)),
        rng.choice([None, np.array(rng.choices([0, 1, 2**63 - 1], k=size))]),
        rng.choice([None, rng.choices(["", "1", "2"], k=size)]),
    )


def stored(events):
    return encode_chunk(EncodedEvents.of_events(events))


def sealed(body):
    """Make a chunk with a right checksum, so that the parser behind it is reached."""
    return struct.pack("<4sHQ", b"SFIM", 2, xxhash.xxh3_64_intdigest(body, seed=1)) + body


def mutated(data, rng):
    data = bytearray(data)
    index = rng.randrange(len(data))
    match rng.randrange(6):
        case 0:
            del data[index:]
        case 1:
            data.insert(index, rng.randrange(256))
        case 2:
            data[index] ^= 1 << rng.randrange(8)
        case _:
            data[-1 - index // 2] = rng.choice([0, 1, 2, 127, 128, 255])
    return bytes(data)


def baskets_of(encoded):
    return [set(items) for items in encoded.rows.lists(np.array(encoded.names, object))]


def is_read(data):
    try:
        encoded = decode_chunk(data)
    except DamageError:
        return False
    assert len(baskets_of(encoded)) == len(encoded) == len(encoded.metadata.ids)
    assert all(0 <= segment < len(encoded.segment_names) for segment in encoded.metadata.segments)
    return True


def test_events_come_back_as_they_went_in():
    rng = random.Random(1)
    for _ in range(200):
        events = random_events(rng)
        encoded = decode_chunk(stored(events))
        assert baskets_of(encoded) == baskets_of(events)
        assert [encoded.segment_names[segment] for segment in encoded.metadata.segments] == events.segments
        assert encoded.metadata.ids.any(axis=1).tolist() == list(map(bool, events.ids))
        assert encoded.metadata.times.tolist() == events.times.tolist()
        assert (encoded.metadata.kinds == CANCEL).tolist() == events.cancels.tolist()
        for name in ("kinds", "versions", "lines"):
            assert (
                getattr(encoded.metadata, name).tolist()
                == getattr(EncodedEvents.of_events(events).metadata, name).tolist()
            )
        assert encoded.offsets.tolist() == events.offsets.tolist()


def test_any_change_to_the_stored_bytes_is_noticed():
    rng = random.Random(2)
    for chunk in [stored(random_events(rng)) for _ in range(20)]:
        for damaged in [mutated(chunk, rng) for _ in range(150)]:
            assert is_read(damaged) == (damaged == chunk)


def test_damage_behind_a_right_checksum_cannot_crash_the_reader():
    rng = random.Random(3)
    outcomes = []
    for body in [stored(random_events(rng))[HEADER_BYTES:] for _ in range(40)]:
        plain = zstandard.decompress(body)
        outcomes += [is_read(sealed(mutated(body, rng))) for _ in range(50)]
        outcomes += [is_read(sealed(zstandard.compress(mutated(plain, rng)))) for _ in range(150)]
    assert min(outcomes.count(True), outcomes.count(False)) > 500


@pytest.mark.parametrize(
    "change",
    [
        {"nodes": 0},
        {"nodes": 2**62},
        {"events": -1},
        {"events": 10**30},
        {"names": []},
        {"segments": []},
        {"names": 1},
        {"optional": ["colour"]},
    ],
)
def test_a_header_that_lies(change):
    plain = zstandard.decompress(stored(random_events(random.Random(5)))[HEADER_BYTES:])
    end = 4 + int.from_bytes(plain[:4], "little")
    header = json.dumps(json.loads(plain[4:end]) | change).encode()
    assert not is_read(sealed(zstandard.compress(struct.pack("<I", len(header)) + header + plain[end:])))


def test_a_frame_that_claims_a_terabyte_is_not_unpacked():
    with pytest.raises(DamageError, match="too large"):
        decode_chunk(sealed(zstandard.FRAME_HEADER + b"\xe0" + struct.pack("<Q", 2**40) + b"\x01\0\0"))
