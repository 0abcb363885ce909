"""What each release stored must open whole. Its folder was written by `record`."""

import json
from pathlib import Path

import msgspec
import pytest
from redis import Redis

from forecase.events.event import Event
from forecase.logs import read_log
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry
from forecase.stream.archive.folder import ArchiveFolder
from forecase.stream.checkpoint import backfill
from forecase.stream.desk_reader import DeskReader
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import SHARDS
from forecase.stream.state.transaction import CaseTransaction
from tests.formats.record import PROCESS

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/contents.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def contents(release):
    return json.loads((release / "contents.json").read_text())


def in_order(events):
    return sorted(msgspec.convert(events, list[Event]), key=lambda e: (e.time, e.case_id))


def test_the_model_goes_on_from_the_stored_cases_as_it_would_have(release, contents, redis):
    client, store = Redis.from_url(redis.url), RedisStore(redis.url, PROCESS)
    store.delete()
    for command in contents["redis"]:
        client.execute_command(*map(bytes.fromhex, command))
    store.check()
    offsets = [each.offset for each in StoredOffsets.read(store).partitions.values()]
    assert sum(offsets) == len(contents["streamed"])
    still_open = store.due(range(SHARDS), 1e12, 100)
    assert sum(store.tally().values()) == len(still_open) > 0
    # As a worker does when it first meets them.
    store.expedite_timers()
    monitor = Monitor(Registry(release / "registry").load())
    store.write(CaseTransaction.begin(store, still_open).prepare(monitor, 600))
    listed = DeskReader(store).open_cases(monitor)
    assert sorted(listed.ids[listed.is_open.any(axis=1)]) == sorted(still_open)
    assert not client.exists(f"{PROCESS}:risk")

    later = in_order(contents["later"])
    cases = CaseTransaction.begin(store, [event.case_id for event in later]).cases
    outcome = monitor.advance(later, cases)
    answers = [each for each in outcome.predictions if each.trigger == "event"]
    for answer, then in zip(answers, contents["predictions"], strict=True):
        assert (answer.id, answer.position) == (then["id"], then["position"])
        assert answer.deadline_risk == pytest.approx(then["deadline_risk"], abs=1e-3)
        assert answer.remaining_seconds.p50 == pytest.approx(then["remaining_seconds"]["p50"], 1e-3)


def test_the_archive_holds_its_events_and_its_place(release, contents):
    events = read_log(release / "archive", attributes=None).events()
    assert in_order(msgspec.to_builtins(list(events))) == in_order(contents["streamed"])
    offsets = ArchiveFolder(release / "archive").bookmark().offsets
    assert sum(offsets.values()) == len(contents["streamed"])


def test_the_seeds_hold_their_events(contents):
    seeds = [backfill._read(bytes.fromhex(each)) for each in contents["seeds"]]
    events = [event for seed in seeds for event in seed.events]
    assert in_order(msgspec.to_builtins(events)) == in_order(contents["seeded"])
