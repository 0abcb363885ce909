"""The archive job: follows the events topic, and writes every accepted event to a folder."""

import logging
import os
import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event as Flag
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import LATEST, UnusableMessageError, as_text, to_datetime
from forecase.stream.archive.folder import FULL_FILE_ROWS, SCHEMA, ArchiveFolder, Bookmark
from forecase.stream.errors import OutageError
from forecase.stream.health import Health
from forecase.stream.kafka.reader import Reader
from forecase.stream.kafka.source import Record
from forecase.stream.kafka.topics import Topics
from forecase.times import describe_duration

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 5.0
FLUSH_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Keeping:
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
    def __init__(
        self, topics: Topics, decoder: EventDecoder, folder: Path, keeping: Keeping
    ) -> None:
        self._topics, self._decoder, self._path, self._keeping = topics, decoder, folder, keeping
        self._health = Health()

    def run(self, stop: Flag) -> None:
        """After an outage or a full disk, go on from the last file: Kafka still has the rest."""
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
        logger.info("Archiving %s to %s: %s.", name, self._path, self._keeping)
        with lock:
            while not stop.is_set():
                try:
                    self._follow(ArchiveFolder(self._path), stop)
                except OutageError as error:
                    self._health.failed(error)
                    stop.wait(1)
                except OSError as error:
                    cause = os.strerror(error.errno) if error.errno else error
                    self._health.failed(
                        ForecaseError(f"Cannot write to {self._path}: {cause}. Check the disk.")
                    )
                    stop.wait(FLUSH_SECONDS)

    def _follow(self, folder: ArchiveFolder, stop: Flag) -> None:
        name, survey = self._topics.options.topic("events"), self._topics.survey()
        offsets = self._resume(folder, Bookmark(name, survey.id, survey.end), survey.first)
        with closing(Reader(self._topics, "events", offsets, may_jump=False)) as reader:
            while not stop.is_set():
                self._forget(folder)  # first, as it may free a full disk
                records = _gather(reader, stop)
                latest = self._topics.survey()
                if latest.id != survey.id:
                    return
                if records:
                    rows = [row for record in records if (row := self._row(record, survey.id))]
                    bookmark = Bookmark(name, survey.id, reader.positions())
                    folder.append(pa.Table.from_pylist(rows, SCHEMA), bookmark)
                reader.include(latest.first)
                # An empty poll says nothing of the disk, unless there is nothing to write.
                if records or reader.positions() == latest.end:
                    self._health.recovered()

    def _forget(self, folder: ArchiveFolder) -> None:
        if self._keeping.seconds is not None:
            folder.forget_before(to_datetime(max(time.time() - self._keeping.seconds, 0)).date())

    def _resume(
        self, folder: ArchiveFolder, end: Bookmark, first: dict[int, int]
    ) -> dict[int, int]:
        mark = folder.bookmark()
        if mark is None and self._keeping.skip_existing:
            folder.append(SCHEMA.empty_table(), mark := end)
        if mark is not None and mark.topic != end.topic:
            raise ForecaseError(
                f"{self._path} is the archive of {mark.topic}. Choose another --to."
            )
        offsets = dict(first)
        if mark is not None and mark.topic_id == end.topic_id:
            for partition, offset in mark.offsets.items():
                offsets[partition] = min(max(offset, first[partition]), end.offsets[partition])
                if offsets[partition] != offset:
                    logger.error(
                        "Partition %d no longer holds offset %d. The archive goes on from %d.",
                        *(partition, offset, offsets[partition]),
                    )
        return offsets

    def _row(self, record: Record, topic_id: str) -> dict[str, Any] | None:
        try:
            event = self._decoder.decode(record.value)
        except UnusableMessageError:
            return None
        if event is None:
            return None
        sent = event.attributes or {}
        kept = {name: sent[name] for name in self._keeping.attributes if sent.get(name) is not None}
        return {
            "case_id": event.case_id,
            "activity": event.activity,
            "timestamp": round(event.time * 1e6),
            "resource": (self._keeping.resources and event.resource) or None,
            "lifecycle": event.lifecycle or None,
            "deadline": None if event.deadline is None else round(event.deadline * 1e6),
            "end": event.end,
            "event_id": event.event_id or None,
            "attributes": as_text(kept) if kept else None,
            "partition": record.partition,
            "offset": record.offset,
            "topic_id": topic_id,
            "record_time": int(min(record.timestamp, LATEST * 1_000)) * 1_000,
        }


def _gather(reader: Reader, stop: Flag) -> list[Record]:
    records: list[Record] = []
    size, until = 0, time.monotonic() + FLUSH_SECONDS
    while time.monotonic() < until and len(records) < FULL_FILE_ROWS and size < FLUSH_BYTES:
        polled = reader.poll()
        records += polled
        size += sum(len(record.value or b"") for record in polled)
        if stop.is_set():
            break
    return records
