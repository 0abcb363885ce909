"""The archive job: follows the events topic, and writes every accepted event to a folder."""

import logging
import os
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.erased import ErasedCases
from forecase.events.event import LATEST, Event, as_text, to_datetime
from forecase.events.synced import EXPORTED
from forecase.stream.archive.folder import FULL_FILE_ROWS, SCHEMA, ArchiveFolder, Bookmark
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.errors import OutageError
from forecase.stream.health import Health
from forecase.stream.kafka.codec import DecodedBatch, record_seconds
from forecase.stream.kafka.mirror import translate_offsets
from forecase.stream.kafka.reader import Reader, open_reader
from forecase.stream.kafka.source import Record, RecordId
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.times import describe_duration

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 5.0
FLUSH_BYTES = 64 * 2**20


@dataclass(frozen=True)
class ArchivePolicy:
    """What the archive keeps, and for how many seconds."""

    attributes: Collection[str] = ()
    resources: bool = True
    seconds: float | None = None
    skip_existing: bool = False

    def __str__(self) -> str:
        return (
            f"{'with' if self.resources else 'without'} resources, with "
            f"{', '.join(self.attributes) or 'no attributes'}, for "
            f"{'ever' if self.seconds is None else describe_duration(self.seconds)}"
        )


class Archiver:
    """The archive job, on the main thread."""

    def __init__(
        self, topics: Topics, decoder: EventDecoder, folder: Path, policy: ArchivePolicy
    ) -> None:
        self._topics, self._decoder, self._path, self._policy = topics, decoder, folder, policy
        self._health, self._erased_topic = Health(), ErasedTopic(topics)
        # Those that the files are known to be clean of. At a start none: it may be a backup.
        self._erased = ErasedCases()

    def run(self, stop: threading.Event) -> None:
        """After an outage or a full disk, go on from the last file: Kafka still has the rest."""
        pa.set_memory_pool(pa.system_memory_pool())  # the default one keeps what a merge frees
        self._topics.ensure("events")
        self._topics.check_rights("events", "READ")
        self._path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._path / ".lock").acquire(timeout=1)
        except Timeout:
            raise ForecaseError(
                f"Another archive job writes to {self._path}. Run only one."
            ) from None
        name = self._topics.options.topic("events")
        logger.info("Archiving %s to %s: %s.", name, self._path, self._policy)
        with lock:
            while not stop.is_set():
                with self._health.retrying(OutageError):
                    try:
                        self._follow(ArchiveFolder(self._path), stop)
                    except OSError as error:
                        cause = os.strerror(error.errno) if error.errno else error
                        problem = f"Cannot write to {self._path}: {cause}. Check the disk."
                        raise OutageError("disk", problem) from None

    def _follow(self, folder: ArchiveFolder, stop: threading.Event) -> None:
        folder.remove_drafts()
        name, topic = self._topics.options.topic("events"), self._topics.offsets()
        offsets, last_read = self._resume(folder, name, topic)
        with open_reader(self._topics, "events", offsets, may_jump=False) as reader:
            while not stop.is_set():
                self._apply_retention(folder)  # first, as it may free a full disk
                self._apply_erasures(folder)
                records = _gather(reader, stop)
                latest = self._topics.offsets()
                if latest.id != topic.id:
                    return
                if records:
                    batch = DecodedBatch(self._decoder, records)
                    batch.skip(self._erased.among(each.case_id for each in batch.events), "erased")
                    pairs = zip(batch.events, batch.records, strict=True)
                    rows = [
                        self._row(*each, topic.id) for each in pairs if each[0].activity != EXPORTED
                    ]
                    last_read |= batch.last_read
                    bookmark = Bookmark(name, topic.id, reader.positions(), last_read)
                    folder.append(pa.Table.from_pylist(rows, SCHEMA), bookmark)
                reader.include(latest.first)
                # An empty poll says nothing of the disk, unless there is nothing to write.
                if records or reader.positions() == latest.end:
                    self._health.recovered()

    def _apply_retention(self, folder: ArchiveFolder) -> None:
        if self._policy.seconds is not None:
            folder.delete_before(to_datetime(max(time.time() - self._policy.seconds, 0)).date())

    def _apply_erasures(self, folder: ArchiveFolder) -> None:
        """The folder's own copy of the list stands if Kafka has lost it."""
        known = self._erased or ErasedCases.load(self._path)
        if (erased := known | self._erased_topic.read(is_expected=bool(known))) != self._erased:
            logger.info("Removed %d rows of erased cases.", folder.erase(erased))
            self._erased = erased

    def _resume(
        self, folder: ArchiveFolder, name: str, topic: TopicOffsets
    ) -> tuple[dict[int, int], dict[int, RecordId]]:
        """Where to go on from, and each partition's last record before that."""
        last = folder.bookmark()
        if last is None and self._policy.skip_existing:
            folder.append(SCHEMA.empty_table(), last := Bookmark(name, topic.id, topic.end))
        if last is None:
            return topic.first, {}
        if last.topic != name:
            raise ForecaseError(
                f"{self._path} is the archive of {last.topic}. Choose another --to."
            )
        if last.topic_id != topic.id:
            return translate_offsets(self._topics, topic, last.last_read), last.last_read
        offsets = dict(topic.first)
        for key, offset in last.offsets.items():
            offsets[key] = min(max(offset, topic.first[key]), topic.end[key])
            if offsets[key] != offset:
                logger.error(
                    "Partition %d no longer holds offset %d. The archive goes on from %d.",
                    *(key, offset, offsets[key]),
                )
        return offsets, last.last_read

    def _row(self, event: Event, record: Record, topic_id: str) -> dict[str, Any]:
        sent = event.attributes or {}
        kept = {name: sent[name] for name in self._policy.attributes if sent.get(name) is not None}
        return {
            "case_id": event.case_id,
            "activity": event.activity,
            "timestamp": round(event.time * 1e6),
            "resource": (self._policy.resources and event.resource) or None,
            "lifecycle": event.lifecycle or None,
            "deadline": None if event.deadline is None else round(event.deadline * 1e6),
            "end": event.end,
            "event_id": event.event_id or None,
            "attributes": as_text(kept) if kept else None,
            "partition": record.partition,
            "offset": record.offset,
            "topic_id": topic_id,
            "record_time": round(min(record_seconds(record), LATEST) * 1_000) * 1_000,
        }


def _gather(reader: Reader, stop: threading.Event) -> list[Record]:
    records: list[Record] = []
    size, until = 0, time.monotonic() + FLUSH_SECONDS
    while time.monotonic() < until and len(records) < FULL_FILE_ROWS and size < FLUSH_BYTES:
        polled = reader.poll()
        records += polled
        size += sum(len(record.value or b"") for record in polled)
        if stop.is_set():
            break
    return records
