"""Faust as its user guide has it: `textbook`, or batched with `take`."""

import tempfile
from datetime import datetime
from typing import Any

import faust
import redis.asyncio

from benchmarks.speed.rivals.work import Work, take
from forecase.events.event import Event, decode_event

BATCH = 2_048

work = Work()
flags = work.flags
store: Any = redis.asyncio.from_url(flags.redis)
app = faust.App(
    flags.process,
    broker=f"kafka://{flags.kafka}",
    datadir=tempfile.gettempdir(),
    web_enabled=False,
    topic_allow_declare=False,
    topic_disable_leader=True,
    stream_recovery_delay=0,
    stream_buffer_maxsize=4 * BATCH,
    broker_max_poll_records=BATCH,
    producer_linger=0.005,
    producer_max_batch_size=256 * 1_024,
)
predictions = app.topic(work.output, key_serializer="raw", value_serializer="raw")


class Message(faust.Record):
    case_id: str
    activity: str
    timestamp: str
    resource: str = ""
    lifecycle: str = ""


async def one_at_a_time(messages: Any) -> None:
    async for message in messages:
        time = datetime.fromisoformat(message.timestamp).timestamp()
        event = Event(message.case_id, message.activity, time, message.resource, message.lifecycle)
        key = f"{flags.process}:{event.case_id}"
        case, moment = take(await store.get(key), event)
        await store.set(key, case)
        (answer,) = work.answer([moment])
        await predictions.send(key=event.case_id.encode(), value=answer)


async def in_batches(values: Any) -> None:
    async for batch in values.take(BATCH, within=0.05):
        events = list(map(decode_event, batch))
        keys = {event.case_id: f"{flags.process}:{event.case_id}" for event in events}
        cases = dict(zip(keys, await store.mget(keys.values()), strict=True))
        moments = []
        for event in events:
            cases[event.case_id], moment = take(cases[event.case_id], event)
            moments.append(moment)
        answers = work.answer(moments)
        await store.mset({keys[case_id]: case for case_id, case in cases.items()})
        for event, answer in zip(events, answers, strict=True):
            await predictions.send(key=event.case_id.encode(), value=answer)


if flags.variant == "take":
    app.agent(app.topic(flags.topic, key_serializer="raw", value_serializer="raw"))(in_batches)
else:
    app.agent(app.topic(flags.topic, key_serializer="raw", value_type=Message))(one_at_a_time)
faust.Worker(app, loglevel="error").execute_from_commandline()
