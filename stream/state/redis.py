"""The store in Redis. docs/storage.md lists its keys."""

import copy
import logging
import secrets
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import chain

import msgspec

from forecase.errors import ForecaseError
from forecase.stream.state.commands import CHUNK, commands_of
from forecase.stream.state.redis_connection import ClusterConnection, connect
from forecase.stream.state.store import (
    ABSENT,
    ALL_SHARDS,
    MAX_NAMES,
    MAX_RECORD_CELLS,
    SHARDS,
    STATE_FORMAT,
    UNWATCHED,
    CaseConflictError,
    Changes,
    MetadataConflictError,
    oldest_months,
    unwatched_until,
)

logger = logging.getLogger(__name__)

_FIELDS_A_CALL = 2_000
_decode_counts = msgspec.msgpack.Decoder(dict[str, int]).decode

_COMMIT = (files("forecase.stream.state") / "commit.lua").read_text(encoding="utf-8")
_DUE = """
local found, limit = {}, tonumber(ARGV[2])
for _, key in ipairs(KEYS) do
    local due = redis.call("ZRANGEBYSCORE", key, "-inf", ARGV[1], "LIMIT", 0, limit - #found)
    for _, id in ipairs(due) do
        found[#found + 1] = id
    end
end
return found
"""


class RedisStore:
    """A `Store` for any thread. It connects when it is first used."""

    def __init__(self, url: str, process: str) -> None:
        self.connection = connect(url, process)
        self._call, self._call_in_bulk = self.connection.call, self.connection.call_in_bulk
        self._prefix = self.connection.prefix

    def write(self, changes: Changes) -> None:
        keys = self._case_keys(changes.case_ids)
        commands = list(commands_of(changes, self._prefix, keys))
        others = {
            name: getattr(changes, name)
            for name in ("expected_metadata", "tally", "record", "names")
        }
        others |= {"commands": list(map(len, commands)), "max_names": MAX_NAMES, "chunk": CHUNK}
        checks = msgspec.msgpack.encode(others), b"".join(changes.expected_versions), *keys
        verdict = self._call_in_bulk("EVAL", _COMMIT, 1, self._prefix, *checks, *chain(*commands))
        if verdict != b"done":
            raise MetadataConflictError if verdict == b"metadata" else CaseConflictError

    def metadata(self) -> dict[str, str]:
        return {field: value.decode() for field, value in self._hash("ledger").items()}

    def states(self, case_ids: Sequence[str]) -> list[bytes | None]:
        return self._call_in_bulk("MGET", *self._case_keys(case_ids)) if case_ids else []

    def case_ids(self) -> Iterator[list[str]]:
        start = len(f"{self._prefix}case:")
        return ([key[start:].decode() for key in keys] for keys in self._keys("case:"))

    def outbox(self) -> dict[str, bytes]:
        return self._hash("outbox")

    def clear_outbox(self, *keys: str) -> None:
        self._call("HDEL", self._prefix + "outbox", *keys)

    def due(self, shards: Iterable[int], before: float, limit: int) -> list[str]:
        keys = [f"{self._prefix}due:{shard}" for shard in shards]
        found = self._call("EVAL", _DUE, len(keys), *keys, f"({before!r}", limit)
        return [each.decode() for each in found]

    def expedite_timers(self) -> None:
        for key in (f"{self._prefix}due:{shard}" for shard in ALL_SHARDS):
            self._call("ZUNIONSTORE", key, 1, key, "WEIGHTS", 0)
        # Format 1 listed the open cases here. Now that all are due, each gets its summary.
        self._call("UNLINK", self._prefix + "risk")

    def summaries(self) -> dict[str, bytes]:
        return self._scan("open")

    def record(self) -> dict[str, dict[str, int]]:
        found = self._scan("record")
        return dict(zip(found, map(_decode_counts, found.values()), strict=True))

    def trim_record(self) -> None:
        key = self._prefix + "record"
        if self._call("HLEN", key) > MAX_RECORD_CELLS:
            cells = oldest_months(self._scan("record"))
            for start in range(0, len(cells), _FIELDS_A_CALL):
                self._call("HDEL", key, *cells[start : start + _FIELDS_A_CALL])

    def tally(self) -> dict[str, int]:
        found = self._hash("tally").items()
        return {cell: int(count) for cell, count in found if not cell.startswith(UNWATCHED)}

    def unwatched(self) -> int:
        days = {key: each for key, each in self._hash("tally").items() if key.startswith(UNWATCHED)}
        if past := [key for key in days if key < unwatched_until(0)]:
            self._call("HDEL", self._prefix + "tally", *past)
        return sum(int(count) for key, count in days.items() if key not in past)

    def names(self, keys: Sequence[str]) -> list[str | None]:
        return [
            each and each.decode() for each in self._call("HMGET", self._prefix + "names", *keys)
        ]

    def check(self) -> None:
        info, where = self._call("INFO"), self.connection.where
        if "sentinel_masters" in info:
            raise ForecaseError(
                f"Redis at {where} is a Sentinel. Write --redis as redis+sentinel://{where}/NAME."
            )
        if info.get("cluster_enabled") and not isinstance(self.connection, ClusterConnection):
            raise ForecaseError(
                f"Redis at {where} is a node of a Cluster. Begin --redis with redis+cluster://, "
                "or with rediss+cluster:// for TLS."
            )
        # Managed servers disable CONFIG, but most show the policy here.
        policy = info.get("maxmemory_policy")
        if policy is None:
            logger.warning(
                "Redis does not show its maxmemory-policy. Make sure that it is noeviction."
            )
        elif policy != "noeviction":
            raise ForecaseError(
                f"Redis at {where} may evict cases: its maxmemory-policy is {policy}. "
                "Set maxmemory-policy to noeviction."
            )
        if int(found := self.metadata().get("format", STATE_FORMAT)) > STATE_FORMAT:
            raise ForecaseError(
                f"Redis holds state of format {found}. Upgrade forecase to read it."
            )

    def try_writing(self) -> None:
        """Commit, read and delete cases under a prefix of their own, as a worker would."""
        trial, ids = copy.copy(self), ["open", "closed"]
        trial._prefix += f"doctor-{secrets.token_hex(4)}:"
        changes = Changes(
            metadata={"absent": ""},
            case_ids=ids,
            expected_versions=[ABSENT, ABSENT],
            states=[b"", b""],
            shards=[0, 0],
            due=[0.0, None],
            summaries=[b"", b""],
            keep_seconds=60,
        )
        try:
            trial.write(changes)
            trial.states(ids)
            trial.due(range(SHARDS), 1.0, 1)
        finally:
            trial.delete()

    def delete(self) -> None:
        for keys in self._keys(""):
            self._call("UNLINK", *keys)

    def _case_keys(self, case_ids: Sequence[str]) -> list[str]:
        prefix = self._prefix + "case:"
        return [prefix + each for each in case_ids]

    def _keys(self, kind: str) -> Iterator[list[bytes]]:
        """Those that begin so after the prefix, in batches."""
        cursor = None
        while cursor != 0:
            cursor, keys = self._call(
                "SCAN", cursor or 0, "MATCH", f"{self._prefix}{kind}*", "COUNT", 5_000
            )
            if keys:
                yield keys

    def _scan(self, name: str) -> dict[str, bytes]:
        """A large hash, in calls that are short enough not to hold up a commit."""
        found: dict[str, bytes] = {}
        cursor = None
        while cursor != b"0":
            cursor, pairs = self._call_in_bulk(
                "HSCAN", self._prefix + name, cursor or 0, "COUNT", _FIELDS_A_CALL
            )
            found.update(zip(map(bytes.decode, pairs[::2]), pairs[1::2], strict=True))
        return found

    def _hash(self, name: str) -> dict[str, bytes]:
        found = self._call("HGETALL", self._prefix + name)
        return {field.decode(): value for field, value in found.items()}
