"""Removes erased cases from the store, by the same compare-and-set write as any commit.

The store's metadata has the version of the list that it is clean of, and every checkpoint and seed
expects the version that its writer knows. So:

1. Change the version, which refuses all writers until they have read the new list.
2. Delete the listed cases, and take them out of the outbox and of the record's labels.
3. Note the new version.

`erase` does this, and so does each task as it starts. That finishes the work after a crash, and
repeats it for a store that was restored from a backup.
"""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress

import msgspec

from forecase.events.erased import ErasedCases
from forecase.models.case.state import Case
from forecase.reporting.record_counts import RecordCell, add_counts
from forecase.stream.checkpoint.outbox import read_outbox
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.kafka.producer import TopicBatch
from forecase.stream.state.offsets import ERASED_FIELD
from forecase.stream.state.store import CaseConflictError, Changes, MetadataConflictError, Store
from forecase.stream.state.transaction import CaseTransaction

logger = logging.getLogger(__name__)


def remove_erased(
    topic: ErasedTopic, store: Store, on_progress: Callable[[], None] = lambda: None
) -> ErasedCases:
    """Returns the list, once the store has none of its cases."""
    while True:
        with suppress(MetadataConflictError, CaseConflictError):  # someone else is at it too
            # In this order, the list is at least as new as the store's version.
            before = store.metadata().get(ERASED_FIELD, "")
            erased = topic.read(is_expected=bool(before))
            if before != erased.version:
                under_way = {ERASED_FIELD: f"{erased.version} under way"}
                store.write(Changes({ERASED_FIELD: before}, under_way))
                for changes in _removals(store, erased, on_progress):
                    changes.expected_metadata = under_way
                    store.write(changes)
                store.write(Changes(under_way, {ERASED_FIELD: erased.version}))
                if not erased:
                    logger.error("Kafka has lost the list of erased cases. Run forecase erase.")
            return erased


def _removals(store: Store, erased: ErasedCases, on_progress: Callable[[], None]) -> list[Changes]:
    found: set[str] = set()
    for case_ids in store.case_ids():
        found |= erased.among(case_ids)
        on_progress()
    transaction = CaseTransaction.begin(store, found)
    deletion = transaction.prepare_deletion()
    deletion.record = _without_own_labels(store, transaction.cases, on_progress)
    removals = [deletion]
    for key, entry in read_outbox(store):
        kept = [_without_cases(each, erased) for each in entry.messages]
        if kept != entry.messages:
            entry.messages = kept
            removals.append(Changes(outbox_key=key, outbox=entry.encode()))
    return removals


def _without_cases(batch: TopicBatch, erased: ErasedCases) -> TopicBatch:
    rows = [at for at, key in enumerate(batch.keys) if key not in erased]
    return TopicBatch(
        batch.kind, [batch.keys[at] for at in rows], [batch.values[at] for at in rows]
    )


def _without_own_labels(
    store: Store, cases: dict[str, Case], on_progress: Callable[[], None]
) -> dict[str, dict[str, int]]:
    """The record keeps its counts, but a label's value that no other case has becomes empty."""
    record = store.record() if cases else {}
    cells = {text: msgspec.json.decode(text, type=RecordCell) for text in record}
    own = {pair for cell in cells.values() for pair in cell.labels} & _labels(cases.values())
    for case_ids in store.case_ids() if own else ():
        others = CaseTransaction.begin(store, set(case_ids) - cases.keys()).cases
        if not (own := own - _labels(others.values())):
            break
        on_progress()
    changes: dict[str, dict[str, int]] = {}
    for text, cell in cells.items():
        if not own.isdisjoint(cell.labels):
            labels = tuple((name, "" if (name, v) in own else v) for name, v in cell.labels)
            blanked = msgspec.json.encode(cell._replace(labels=labels)).decode()
            taken = {name: -count for name, count in record[text].items()}
            add_counts(changes, {text: taken, blanked: record[text]})
    return changes


def _labels(cases: Collection[Case]) -> set[tuple[str, str]]:
    """Any attribute may be a label."""
    sources = [case.attributes for case in cases]
    sources += [result.labels for case in cases for result in case.results]
    return {(name, value) for each in sources for name, value in each.items() if value}
