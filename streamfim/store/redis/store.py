"""The store on Redis 7 or Valkey. A record is a hash, a set of scores is a sorted set, and a lease is a string."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import redis
from redis import exceptions

from streamfim.core.errors import StoreSettingsError, UnavailableError
from streamfim.store.protocol import CompareAndSet, FieldGuard, Lease, SnapshotWrite
from streamfim.store.redis import scripts
from streamfim.store.redis.address import parse_address
from streamfim.store.redis.errors import translate_error
from streamfim.store.redis.staging import Attempt, Script


class RedisStore:
    """The `Store` protocol on one server, a Sentinel service or a cluster. The protocol states each contract."""

    def __init__(self, address: str) -> None:
        self._server = parse_address(address)
        self.address = self._server.shown
        self._client: Any = None

    def check(self) -> list[str]:
        """Check the version, the eviction policy and the persistence of each primary."""
        infos = self._call(_info_of_primaries)
        for info in infos:
            version = str(info["redis_version"])
            if int(version.partition(".")[0]) < 7:
                raise StoreSettingsError(f"Redis at {self.address} is version {version}; 7.0 is needed")
            policy = info.get("maxmemory_policy", "")
            if policy.startswith("allkeys"):
                raise StoreSettingsError(
                    f"Redis at {self.address} has maxmemory-policy {policy}, which would "
                    "drop stored events unnoticed; set it to noeviction"
                )
        if all(info.get("aof_enabled", 1) for info in infos):
            return []
        return ["Redis has appendonly off, so a restart loses whatever its sources cannot give again"]

    def run_id(self) -> str:
        """Join the ids that the primaries chose when they started."""
        infos = self._call(lambda client: _info_of_primaries(client, "server"))
        return " ".join(sorted(str(info.get("run_id")) for info in infos))

    def get(self, key: str, fields: Sequence[str]) -> list[bytes | None]:
        """Read some fields of a hash."""
        values: list[bytes | None] = self._call(lambda client: client.hmget(key, fields))
        return values

    def get_each(self, keys: Sequence[str], fields: Sequence[str]) -> list[list[bytes | None]]:
        """Read the same fields of several hashes, in a pipeline."""
        if len(keys) == 1:
            return [self.get(keys[0], fields)]
        return self.get_with_members(keys, fields, ())[0]

    def get_with_members(
        self, keys: Sequence[str], fields: Sequence[str], sets: Sequence[str]
    ) -> tuple[list[list[bytes | None]], set[str]]:
        """Read fields of hashes and the members of sets, in a pipeline."""

        def read(client: Any) -> Any:
            pipeline = client.pipeline(transaction=False)
            for key in keys:
                pipeline.hmget(key, fields)
            for key in sets:
                pipeline.smembers(key)
            replies = pipeline.execute(raise_on_error=False)
            for place, reply in enumerate(replies):
                if isinstance(reply, Exception):
                    is_denied_set = place >= len(keys) and isinstance(reply, exceptions.NoPermissionError)
                    if not is_denied_set or _is_there(client, sets[place - len(keys)]):
                        raise reply
                    replies[place] = ()
            return replies

        replies = self._call(read)
        members = {member.decode(errors="replace") for reply in replies[len(keys) :] for member in reply}
        return replies[: len(keys)], members

    def change_members(self, key: str, add: Sequence[str], remove: Sequence[str]) -> None:
        """Change a set."""
        if add:
            self._call(lambda client: client.sadd(key, *add))
        if remove:
            self._call(lambda client: client.srem(key, *remove))

    def get_all(self, key: str) -> dict[str, bytes]:
        """Read a whole hash."""
        record = self._call(lambda client: client.hgetall(key))
        return {field.decode(): value for field, value in record.items()}

    def get_with_names(self, key: str, fields: Sequence[str]) -> tuple[list[str], list[bytes | None]]:
        """Read the names of all of a hash's fields and the values of some, in one script."""
        names, values = self._run_script(scripts.GET_WITH_NAMES, [key], fields)
        return [name.decode() for name in names], values

    def compare_and_set(self, key: str, change: CompareAndSet) -> bool:
        """Change a hash in one script, if the change's conditions hold."""
        keys = [key]
        token = ""
        if change.lease:
            keys.append(change.lease.key)
            token = change.lease.token
        absent = [field for field, value in change.expect.items() if value is None]
        expected = {field: value for field, value in change.expect.items() if value is not None}
        arguments = [
            token,
            len(absent),
            len(change.require),
            len(expected),
            len(change.drop),
            *absent,
            *change.require,
            *_flat_pairs(expected),
            *change.drop,
            *_flat_pairs(change.put),
        ]
        script = scripts.COMPARE_AND_SET_EVEN_IF_FULL if change.even_if_full else scripts.COMPARE_AND_SET
        return bool(self._run_script(script, keys, arguments))

    def delete(self, key: str) -> None:
        """Delete a key. Redis frees its memory in the background."""
        self._call(lambda client: client.unlink(key))

    def acquire(self, lease: Lease, milliseconds: int, guard: FieldGuard) -> bool:
        """Take a lease that is free or has expired by the server's clock."""
        arguments = [lease.token, milliseconds, guard.field, guard.value]
        return bool(self._run_script(scripts.ACQUIRE, [lease.key, guard.key], arguments))

    def renew(self, lease: Lease, milliseconds: int) -> bool:
        """Move the expiry of a lease that is still held."""
        return bool(self._run_script(scripts.RENEW, [lease.key], [lease.token, milliseconds]))

    def publish(self, writes: Sequence[SnapshotWrite], staging: str, lease: Lease) -> list[bool]:
        """Write each snapshot to temporary keys in short scripts, and move it into place in one, all in a pipeline."""
        attempt = Attempt(staging, lease)
        calls = [attempt.begin()]
        swaps = []  # their places among the calls
        for write in writes:
            calls += attempt.stage(write)
            swaps.append(len(calls))
            calls.append(attempt.swap(write))
        try:
            replies = self._run_scripts([*calls, attempt.end()])
        except UnavailableError:
            with suppress(UnavailableError):  # half a snapshot must not keep a full server full
                self._run_script(*attempt.end())
            raise
        outcomes = [replies[swap] for swap in swaps]
        if scripts.STAGING_LOST in outcomes:
            raise UnavailableError(f"Redis at {self.address} lost part of a snapshot while it was written")
        return list(map(bool, outcomes))

    def score(self, key: str, member: str) -> int:
        """Read one member's score from a sorted set."""
        score = self._call(lambda client: client.zscore(key, member))
        return int(score or 0)

    def top_scores(self, key: str, limit: int | None) -> list[tuple[str, int]]:
        """Read the highest scores of a sorted set."""
        # A range includes its last index, and -1 is the end. So a limit of 0 fetches one member and then drops it.
        last_index = -1 if limit is None else max(0, limit - 1)
        pairs = self._call(lambda client: client.zrevrange(key, 0, last_index, withscores=True))
        return [(member.decode(), int(score)) for member, score in pairs[:limit]]

    def close(self) -> None:
        """Close the client's connections, if it has been made."""
        client = self._client  # another thread may drop it meanwhile
        if client:
            client.close()

    def _call(self, operation: Callable[[Any], Any]) -> Any:
        """Run an operation on the client, which is made if there is none, and translate its errors."""
        try:
            client = self._client or self._server.connect()
            self._client = client
            return operation(client)
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            if not isinstance(error, exceptions.OutOfMemoryError):
                self._client = None  # its connections may lead to a server that has stopped being the primary
            raise translate_error(error, self._server) from None

    def _run_script(self, script: str, keys: Sequence[str], arguments: Sequence[object]) -> Any:
        return self._call(lambda client: client.eval(script, len(keys), *keys, *arguments))

    def _run_scripts(self, calls: Sequence[Script]) -> list[Any]:
        """Run scripts in turn, in one round trip. Redis serves its other clients in between."""

        def run(client: Any) -> Any:
            pipeline = client.pipeline(transaction=False)
            for script, keys, arguments in calls:
                pipeline.execute_command("EVAL", script, len(keys), *keys, *arguments)
            return pipeline.execute()

        return list(self._call(run))


def _is_there(client: Any, set_key: str) -> bool:
    """Tell whether a set exists, as a user who may only read hashes. A shop that keeps none needs no more rights."""
    try:
        client.hget(set_key, "")
    except exceptions.ResponseError:  # it is of the wrong type
        return True
    return False


def _info_of_primaries(client: Any, section: str | None = None) -> list[dict[str, Any]]:
    """Return the reply to INFO of each server that takes writes."""
    if isinstance(client, redis.RedisCluster):
        return [client.info(section, target_nodes=node) for node in client.get_primaries()]
    return [client.info(section)]


def _flat_pairs(mapping: Mapping[str, object]) -> Iterator[object]:
    """Yield each key followed by its value, as a script takes them."""
    return chain.from_iterable(mapping.items())
