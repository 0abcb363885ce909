"""The JSON that is written from arrays, against what msgspec writes."""

import msgspec
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from forecase.events.event import EARLIEST, LATEST, to_datetime
from forecase.events.json_writer import write_integer, write_share, write_time
from forecase.models.monitor.monitor import Monitor
from tests.support.desk import desk_events


def written(write, value):
    out = np.zeros(64, np.uint8)
    return out[: write(out, 0, value)].tobytes()


@given(st.floats(EARLIEST, LATEST) | st.integers(-(2**31), 2**32).map(float))
@example(951_782_400.0)  # 29 February 2000
@example(4_107_542_399.9999995)  # rounds into 1 March 2100
@example(1e15)
def test_times(time):
    assert written(write_time, time) == msgspec.json.encode(to_datetime(time))


@given(st.integers(-(2**62), 2**62), st.integers(0, 10_000))
def test_numbers(whole, share):
    assert written(write_integer, whole) == msgspec.json.encode(whole)
    assert written(write_share, share / 10_000) == msgspec.json.encode(share / 10_000)


def test_whole_messages(desk_model):
    awkward = '"\\\n\x00é😀' * 150
    events = [
        replace(e, case_id=e.case_id + awkward, activity=e.activity if at % 9 else awkward)
        for at, e in enumerate(desk_events(40, seed=5))
    ]
    for batch in Monitor(desk_model, clock="events").follow(events):
        messages = [each for part in batch.parts for each in part.messages]
        assert messages == list(map(msgspec.json.encode, batch.predictions))
        assert [e.value for e in batch.alert_messages] == list(
            map(msgspec.json.encode, batch.alerts)
        )
        assert all(each.case_id.endswith(awkward) for each in batch.predictions)
        assert any(each.targets and each.outcomes for each in batch.predictions)
