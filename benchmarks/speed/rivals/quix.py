"""Quix Streams: its own state for the cases, and a batching sink that runs the networks."""

import tempfile
from itertools import islice

from quixstreams import Application, State
from quixstreams.sinks import BatchingSink, SinkBatch

from benchmarks.speed.rivals.work import Moment, Work, take
from forecase.events.event import decode_event

BATCH = 2_048

work = Work()
flags = work.flags
app = Application(
    flags.kafka,
    consumer_group=flags.process,
    auto_offset_reset="earliest",
    state_dir=tempfile.mkdtemp(),
    commit_interval=1.0,
    loglevel="ERROR",
)
producer = app.get_producer()


def update(value: bytes, state: State) -> Moment:
    case, moment = take(state.get_bytes("case"), decode_event(value))
    state.set_bytes("case", case)
    return moment


class Predictions(BatchingSink):
    def write(self, batch: SinkBatch) -> None:
        left = (item.value for item in batch)
        while moments := list(islice(left, BATCH)):
            for moment, answer in zip(moments, work.answer(moments), strict=True):
                producer.produce(work.output, answer, moment[0])
        producer.flush()


events = app.topic(flags.topic, value_deserializer="bytes")
app.dataframe(events).apply(update, stateful=True).sink(Predictions())
app.run()
