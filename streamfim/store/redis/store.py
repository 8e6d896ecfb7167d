"""The store on Redis 7 or Valkey. A record is a hash."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import redis
from redis import exceptions

from streamfim.core.errors import StoreSettingsError, UnavailableError
from streamfim.store.protocol import CompareAndSet, Lease, SnapshotWrite
from streamfim.store.redis import scripts
from streamfim.store.redis.address import parse_address
from streamfim.store.redis.errors import explained

_STAGING_MS = 120_000
_FIELDS_AT_ONCE = 500  # a command; Redis serves its readers in between


class RedisStore:
    def __init__(self, address: str) -> None:
        self._server = parse_address(address)
        self.address = self._server.shown
        self._client: Any = None

    def _call(self, use: Callable[[Any], Any]) -> Any:
        try:
            client = self._client = self._client or self._server.connect()
            return use(client)
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            if not isinstance(error, exceptions.OutOfMemoryError):
                self._client = None  # its connections may lead to a server that is no longer the primary
            raise explained(error, self._server) from None

    def _run(self, script: str, keys: Sequence[str], *arguments: Any) -> Any:
        return self._call(lambda client: client.eval(script, len(keys), *keys, *arguments))

    def check(self) -> list[str]:
        def infos(client: Any) -> list[dict[str, Any]]:
            if isinstance(client, redis.RedisCluster):
                return [client.info(target_nodes=node) for node in client.get_primaries()]
            return [client.info()]

        servers = self._call(infos)
        for info in servers:
            if int(str(info["redis_version"]).partition(".")[0]) < 7:
                raise StoreSettingsError(f"Redis at {self.address} is version {info['redis_version']}; 7.0 is needed")
            if info.get("maxmemory_policy", "").startswith("allkeys"):
                raise StoreSettingsError(
                    f"Redis at {self.address} has maxmemory-policy {info['maxmemory_policy']}, which would "
                    "drop stored events unnoticed; set it to noeviction"
                )
        if all(info.get("aof_enabled", 1) for info in servers):
            return []
        return ["Redis has appendonly off, so a restart loses whatever its sources cannot give again"]

    def get(self, key: str, fields: Sequence[str]) -> list[bytes | None]:
        values: list[bytes | None] = self._call(lambda client: client.hmget(key, fields))
        return values

    def get_each(self, keys: Sequence[str], fields: Sequence[str]) -> list[list[bytes | None]]:
        def read(client: Any) -> Any:
            pipeline = client.pipeline(transaction=False)
            for key in keys:
                pipeline.hmget(key, fields)
            return pipeline.execute()

        return [self.get(keys[0], fields)] if len(keys) == 1 else list(self._call(read))

    def get_all(self, key: str) -> dict[str, bytes]:
        record = self._call(lambda client: client.hgetall(key))
        return {field.decode(): value for field, value in record.items()}

    def get_with_names(self, key: str, fields: Sequence[str]) -> tuple[list[str], list[bytes | None]]:
        names, values = self._run(scripts.SURVEY, [key], *fields)
        return [name.decode() for name in names], values

    def compare_and_set(self, key: str, swap: CompareAndSet) -> bool:
        absent = [field for field, value in swap.expect.items() if value is None]
        equal = [pair for pair in swap.expect.items() if pair[1] is not None]
        done = self._run(
            scripts.SWAP_EVEN_IF_FULL if swap.even_if_full else scripts.SWAP,
            [key, swap.lease.key] if swap.lease else [key],
            swap.lease.token if swap.lease else "",
            *map(len, (absent, swap.require, equal, swap.drop)),
            *chain(absent, swap.require, *equal, swap.drop, *swap.put.items()),
        )
        return bool(done)

    def delete(self, key: str) -> None:
        self._call(lambda client: client.unlink(key))

    def acquire(self, lease: Lease, milliseconds: int, guard: tuple[str, str, bytes]) -> bool:
        return bool(self._run(scripts.ACQUIRE, [lease.key, guard[0]], lease.token, milliseconds, *guard[1:]))

    def renew(self, lease: Lease, milliseconds: int) -> bool:
        return bool(self._run(scripts.RENEW, [lease.key], lease.token, milliseconds))

    def publish(self, write: SnapshotWrite, lease: Lease) -> bool:
        fields = f"{write.staging}:fields"
        scores = f"{write.staging}:scores"
        staged_scores = {} if write.base else write.scores

        def stage(client: Any) -> None:
            for field in islice(write.fields.items(), 1):
                client.eval(scripts.BEGIN_EXPIRING, 1, fields, _STAGING_MS, "HSET", *field)
            for member, score in islice(staged_scores.items(), 1):
                client.eval(scripts.BEGIN_EXPIRING, 1, scores, _STAGING_MS, "ZADD", score, member)
            pipeline = client.pipeline(transaction=False)
            for some in _in_parts(write.fields):
                pipeline.hset(fields, mapping=some).pexpire(fields, _STAGING_MS)
            for some in _in_parts(staged_scores):
                pipeline.zadd(scores, some).pexpire(scores, _STAGING_MS)
            pipeline.execute()

        try:
            self._call(stage)
        except UnavailableError:
            with suppress(UnavailableError):  # half a snapshot must not keep a full server full
                self.delete(fields)
                self.delete(scores)
            raise
        keys = [lease.key, write.directory, fields, scores, write.key, write.scores_key]
        sizes = len(write.fields), len(staged_scores)
        amendment = chain(write.base, *write.scores.items()) if write.base else ()
        outcome = self._run(scripts.PUBLISH, keys, lease.token, *sizes, write.entry or b"", *amendment)
        if outcome < 0:
            raise UnavailableError(f"Redis at {self.address} lost part of a snapshot while it was written")
        return bool(outcome)

    def score(self, key: str, member: str) -> int:
        return int(self._call(lambda client: client.zscore(key, member)) or 0)

    def top_scores(self, key: str, limit: int | None) -> list[tuple[str, int]]:
        last = -1 if limit is None else max(0, limit - 1)
        pairs = self._call(lambda client: client.zrevrange(key, 0, last, withscores=True))
        return [(member.decode(), int(score)) for member, score in pairs][:limit]

    def close(self) -> None:
        if client := self._client:
            client.close()


def _in_parts(mapping: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    pairs = iter(mapping.items())
    return iter(lambda: dict(islice(pairs, _FIELDS_AT_ONCE)), {})
