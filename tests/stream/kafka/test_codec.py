"""Records of the events topic, as the worker reads them."""

import heapq
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, UnusableMessageError, encode_event
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS
from forecase.stream.kafka.codec import DecodedBatch


@pytest.mark.parametrize("per_second", [1, 1_000, 1_000_000, 1_000_000_000])
def test_a_case_is_live_whatever_the_unit_of_its_records_timestamp(per_second, model):
    value, timestamp = encode_event(Event("T-1", "Open", BEGINS)), int(BEGINS) * per_second
    record = SimpleNamespace(partition=0, offset=0, timestamp=timestamp, value=value)
    batch, cases = DecodedBatch(EventDecoder(), [record]), {}
    assert batch.received == [BEGINS]
    Monitor(model).advance(batch.events, cases, batch.received)
    assert cases["T-1"].live


@given(st.lists(st.lists(st.integers(0, 9)), max_size=4))
def test_partitions_are_merged_by_their_records_times(times):
    value = encode_event(Event("c", "A", BEGINS))
    partitions = [
        [
            SimpleNamespace(partition=key, offset=at, timestamp=(BEGINS + e) * 1_000, value=value)
            for at, e in enumerate(own)
        ]
        for key, own in enumerate(times)
    ]
    expected = heapq.merge(*partitions, key=lambda each: each.timestamp)
    assert DecodedBatch(EventDecoder(), *partitions).records == list(expected)


@pytest.mark.parametrize(
    "other",
    [
        b"[" * 40 + b"]" * 40,
        b"[\n" * 40 + b"]" * 40,
        b'"%b"' % (b"x" * 300_000),
        b"\n1",
        b'"\xff"',
        b"}",
    ],
    ids=range(6),
)
def test_a_message_fares_alike_among_others(other):
    good, decoder = encode_event(Event("c", "A", BEGINS)), EventDecoder()
    values = [good, good[:-1] + b',"other":%b}' % other, good]

    def alone(value):
        try:
            return decoder.decode(value)
        except UnusableMessageError as error:
            return str(error)

    assert decoder.decode_all(values) == list(map(alone, values))
