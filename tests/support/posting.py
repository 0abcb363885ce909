"""Posts to `receive`'s application on loopback, with a list in place of Kafka."""

import asyncio

from aiohttp.test_utils import TestClient, TestServer

from forecase.events.decoder import EventDecoder
from forecase.stream.ingest.publish import mapped_batch
from forecase.stream.ingest.receiver import Receiver


def post(*bodies, decoder=None, secret=None, max_rate=1e6, headers=None, publish=None):
    """Each one's status and answer, and the events that a worker with this decoder would read."""
    decoder, topic = decoder or EventDecoder(), []
    publish = publish or (lambda events: topic.extend(mapped_batch(events).values))

    async def run():
        application = Receiver(decoder, publish, secret, max_rate).application()
        async with TestClient(TestServer(application, host="127.0.0.1")) as client:
            replies = [await client.post("/events", data=each, headers=headers) for each in bodies]
            return [(each.status, await each.json()) for each in replies]

    return asyncio.run(run()), list(map(decoder.decode, topic))
