"""What a cursor remembers of its partition's ids."""

import msgspec


class IdHistory(msgspec.Struct, omit_defaults=True):
    """What has been seen of a partition's ids."""
