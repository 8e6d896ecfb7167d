"""The catalogue as the store holds it for readers: JSON, compressed with zstd."""

from functools import lru_cache
from typing import NamedTuple

import msgspec
import xxhash
import zstandard

from streamfim.core.catalogue import Catalogue, CatalogueRoles
from streamfim.core.errors import DamageError
from streamfim.formats.meta import REPUBLISH_ADVICE
from streamfim.formats.planes import MALFORMED


class StoredCatalogue(NamedTuple):
    """The fields of the record."""

    digest: bytes
    table: bytes


class _Table(msgspec.Struct):
    columns: dict[str, list[str]]
    roles: CatalogueRoles
    prices: dict[str, float]


@lru_cache(maxsize=1)
def encode_catalogue(catalogue: Catalogue) -> StoredCatalogue:
    """The stored form. The digest of no catalogue is empty."""
    plain = msgspec.json.encode(_Table(catalogue.columns, catalogue.roles, catalogue.prices))
    digest = xxhash.xxh3_64_hexdigest(plain) if catalogue else ""
    return StoredCatalogue(digest.encode(), zstandard.compress(plain))


def decode_catalogue(stored: bytes) -> Catalogue:
    """Decode the field `table`. Raises DamageError."""
    try:
        table = msgspec.json.decode(zstandard.ZstdDecompressor().decompressobj().decompress(stored), type=_Table)
    except MALFORMED as error:
        raise DamageError(f"the stored catalogue is damaged ({error}). {REPUBLISH_ADVICE}") from None
    return Catalogue(table.columns, table.roles, table.prices)
