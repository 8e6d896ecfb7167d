"""Deleting a stream while its workers may still be running.

A reset is the way out of any damage, so it decodes nothing that is stored. One that is cut short can be run again.
"""

from collections.abc import Mapping

from streamfim.formats.state import VERSION
from streamfim.store.keys import (
    CUSTOMER_KEY_FIELD,
    FORMER_GENERATION_FIELD,
    GENERATION_FIELD,
    REVOKED_GENERATION,
    VERSION_FIELD,
    Keys,
    dropped_partitions,
    listed_partitions,
)
from streamfim.store.protocol import CompareAndSet, Store


def reset_stream(store: Store, keys: Keys) -> None:
    """Revoke a stream's generation, so that no worker can start anything new, and then delete all of its keys."""
    _revoke_generation(store, keys)
    manifest = store.get_all(keys.manifest)
    if manifest.get(GENERATION_FIELD) != REVOKED_GENERATION:
        return  # another reset has finished the work
    _delete_contents(store, keys, manifest)
    _delete_manifest(store, keys, manifest)


def _revoke_generation(store: Store, keys: Keys) -> None:
    """Mark the manifest as revoked. It keeps the old generation, which is a part of each partition's key."""
    while True:
        [generation] = store.get(keys.manifest, [GENERATION_FIELD])
        if generation == REVOKED_GENERATION:
            return
        revoked = {
            VERSION_FIELD: b"%d" % VERSION,
            GENERATION_FIELD: REVOKED_GENERATION,
            FORMER_GENERATION_FIELD: generation or b"",
        }
        change = CompareAndSet(expect={GENERATION_FIELD: generation}, put=revoked, even_if_full=True)
        store.compare_and_set(keys.manifest, change)


def _delete_contents(store: Store, keys: Keys, manifest: Mapping[str, bytes]) -> None:
    """Delete everything but the manifest. The lease goes first, so that the miner publishes nothing meanwhile."""
    store.delete(keys.lease)
    for key in keys.all_staging():
        store.delete(key)
    for partition in listed_partitions(manifest) + dropped_partitions(manifest):
        generation = manifest[FORMER_GENERATION_FIELD].decode()
        store.delete(keys.partition(generation, partition))
    for view_key in store.get_all(keys.views):
        store.delete(view_key)
        store.delete(keys.item_counts_of(view_key))
    store.delete(keys.views)
    store.delete(keys.miner)
    store.delete(keys.workers)
    store.delete(keys.catalogue)
    # Who has been forgotten stays so, since the sources are about to be read again.
    if store.get_all(keys.customers).keys() == {CUSTOMER_KEY_FIELD}:
        store.delete(keys.customers)


def _delete_manifest(store: Store, keys: Keys, manifest: Mapping[str, bytes]) -> None:
    """Delete the revoked manifest, unless another reset has done so and a new stream has taken its place."""
    unchanged = {GENERATION_FIELD: REVOKED_GENERATION, FORMER_GENERATION_FIELD: manifest[FORMER_GENERATION_FIELD]}
    change = CompareAndSet(expect=unchanged, drop=list(manifest), even_if_full=True)
    store.compare_and_set(keys.manifest, change)
