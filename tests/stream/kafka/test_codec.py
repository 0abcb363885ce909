"""Records of the events topic, as the worker reads them."""

from types import SimpleNamespace

import pytest

from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, encode_event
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
