"""The Redis commands that store a write's cases, timers, metadata and outbox entry."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import msgspec

from forecase.stream.state.store import STATE_FORMAT, Changes

# Lua can pass only so many arguments at once. An even number, so that pairs stay together.
CHUNK = 2_000

Command = list[Any]


def commands_of(changes: Changes, prefix: str, keys: Sequence[str]) -> Iterator[Command]:
    """`keys` are those of its cases."""
    metadata = {"format": STATE_FORMAT, **changes.metadata}.items()
    yield ["HSET", f"{prefix}ledger", *(word for each in metadata if each[1] for word in each)]
    yield from _chunked(
        ["HDEL", f"{prefix}ledger"], [field for field, each in metadata if not each]
    )

    timers, ended = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
    keep = math.ceil(changes.keep_seconds * 1_000)
    rows = zip(changes.case_ids, changes.shards, _decimals(changes.due), strict=False)
    for at, (case_id, shard, due) in enumerate(rows):
        if due != "null":
            timers[shard] += due, case_id
            continue
        state = changes.states[at]
        yield ["DEL", keys[at]] if changes.is_deletion else ["SET", keys[at], state, "PX", keep]
        if shard >= 0:
            ended[shard].append(case_id)
    yield from _chunked(["HDEL", f"{prefix}open"], [e for own in ended.values() for e in own])
    for case_id, shard in changes.moved_from.items():
        ended[shard].append(case_id)
    for shard, case_ids in ended.items():
        yield from _chunked(["ZREM", f"{prefix}due:{shard}"], case_ids)

    is_open = [each is not None for each in changes.due]
    yield from _chunked(["MSET"], _paired(keys, changes.states, is_open))
    summaries = _paired(changes.case_ids, changes.summaries, is_open)
    yield from _chunked(["HSET", f"{prefix}open"], summaries)
    for shard, members in timers.items():
        yield from _chunked(["ZADD", f"{prefix}due:{shard}"], members)
    if changes.outbox_key:
        yield ["HSET", f"{prefix}outbox", changes.outbox_key, changes.outbox]


def _paired(names: Sequence[str], values: Sequence[bytes], is_kept: list[bool]) -> list[Any]:
    pairs: list[Any] = [None] * (2 * sum(is_kept))
    pairs[::2], pairs[1::2] = compress(names, is_kept), compress(values, is_kept)
    return pairs


def _chunked(start: Command, arguments: list[Any]) -> Iterator[Command]:
    return (start + arguments[at : at + CHUNK] for at in range(0, len(arguments), CHUNK))


def _decimals(numbers: Sequence[float | None]) -> list[str]:
    """In a tenth of the time that `repr` takes. None becomes "null"."""
    return msgspec.json.encode(numbers)[1:-1].decode().split(",")
