"""The removal from the store, in Redis and in memory: its fence, a crash, and the outbox."""

import secrets
from types import SimpleNamespace
from unittest.mock import patch

import msgspec
import pytest

from forecase.config.settings import Rules
from forecase.events.erased import ErasedCases
from forecase.events.event import Event
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS
from forecase.stream.checkpoint.erasure import remove_erased
from forecase.stream.checkpoint.outbox import OutboxEntry, encode_result, read_outbox
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import ALL_SHARDS, MetadataConflictError
from forecase.stream.state.transaction import CaseTransaction

TEAMS = {"open": "shared", "closed": "own", "kept": "shared"}
LISTED = SimpleNamespace(read=lambda is_expected: ErasedCases.of(["open", "closed"]))


@pytest.fixture(params=["redis", "memory"])
def store(request, redis):
    is_redis = request.param == "redis"
    return RedisStore(redis.url, secrets.token_hex(4)) if is_redis else MemoryStore()


def checkpoint(store, model):
    monitor = Monitor(model, Rules(deadline="1d"), "events")
    events = [Event(key, "Open", BEGINS, attributes={"team": team}) for key, team in TEAMS.items()]
    transaction = CaseTransaction.begin(store, TEAMS)
    result = monitor.advance(
        [*events, Event("closed", "Close", BEGINS, end=True)], transaction.cases
    )
    changes = transaction.prepare(monitor, 600, moves=result.moves)
    changes.expected_metadata = StoredOffsets.read(store).to_metadata([])
    changes.outbox_key = "entry"
    changes.outbox = msgspec.msgpack.encode(OutboxEntry({}, encode_result(result)))
    return changes


def total(record):
    return sum(sum(counts.values()) for counts in record.values())


@pytest.mark.parametrize("writes", range(1, 5))
def test_a_removal_that_crashes_refuses_writers_and_is_finished_by_the_next(store, model, writes):
    store.write(checkpoint(store, model))
    record, stale, write = store.record(), checkpoint(store, model), store.write

    def crash(changes):
        write(changes)
        if patched.call_count == writes:
            raise KeyboardInterrupt

    with (
        patch.object(store, "write", side_effect=crash) as patched,
        pytest.raises(KeyboardInterrupt),
    ):
        remove_erased(LISTED, store)
    with pytest.raises(MetadataConflictError):
        store.write(stale)

    erased = remove_erased(LISTED, store)
    assert StoredOffsets.read(store).erased == erased.version
    assert [bool(each) for each in store.states(list(TEAMS))] == [False, False, True]
    assert store.due(ALL_SHARDS, 1e12, 9) == list(store.summaries()) == ["kept"]
    assert list(store.tally().values()) == [1]
    ((_, entry),) = read_outbox(store)
    assert {key for batch in entry.messages for key in batch.keys} == {"kept"}
    assert ['"own"' in str(each) for each in (record, store.record())] == [True, False]
    assert total(store.record()) == total(record)
    assert {k: n for k, n in record.items() if "shared" in k}.items() <= store.record().items()
