"""Recovery after the store has lost commits, which shows as Kafka's offsets being ahead of it.

Every partition is first replayed up to its committed offset, with no model and publishing
nothing. Events cannot tell which alerts went out or which timers fired, so that is restored here,
and the open cases are scored once, before any partition goes further.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import msgspec

from forecase.models.case.hashing import fingerprint
from forecase.models.case.table import CaseRecords
from forecase.models.monitor.alerts import decode_alert
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.results import notice_of, restore_alerts
from forecase.models.sla.status import ALERT_KINDS
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.checkpoint.outbox import encode_alerts
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics
from forecase.stream.state.offsets import timers_fired_until
from forecase.stream.state.store import SHARDS, Changes, Store, due_cases
from forecase.stream.state.transaction import CaseTransaction

logger = logging.getLogger(__name__)

CASES_A_COMMIT = 2_048


class Alerted(NamedTuple):
    """By each target's key."""

    levels: dict[int, int]  # the last
    warnings: dict[int, int]  # the notice that the first gave


def finish_rebuild(
    topics: Topics,
    store: Store,
    committer: Committer,
    monitor: Monitor,
    keep_closed: float,
    on_progress: Callable[[], None],
) -> None:
    for alerted in last_alerts(topics, on_progress):
        transaction = CaseTransaction.begin(store, alerted)
        batch = CaseRecords(transaction.cases.values())
        for (case_id, case), record in zip(transaction.cases.items(), batch.records, strict=True):
            restore_alerts(case, record, *alerted[case_id])
        batch.save()
        committer.commit(committer.prepare(transaction.prepare(monitor, keep_closed), []))

    still_open = iter(store.summaries())
    while some := list(islice(still_open, CASES_A_COMMIT)):
        # A case that still has its last prediction was not replayed.
        found = CaseTransaction.begin(store, some).cases.items()
        if replayed := [case_id for case_id, case in found if not case.head.last_pending_count]:
            monitor.rescore((transaction := CaseTransaction.begin(store, replayed)).cases)
            committer.commit(committer.prepare(transaction.prepare(monitor, keep_closed), []))
        on_progress()

    times = timers_fired_until(committer.latest.rebuild.values())
    while due := due_cases(store, range(SHARDS), *times, CASES_A_COMMIT):
        transaction = CaseTransaction.begin(store, due)
        alerts = encode_alerts(monitor.check(transaction.cases, *times))
        changes = transaction.prepare(monitor, keep_closed)
        committer.commit(committer.prepare(changes, [alerts]))
        on_progress()
    committer.commit(committer.prepare(Changes(), [], ends_rebuild=True))
    logger.warning("The rebuild is complete.")


def last_alerts(topics: Topics, on_progress: Callable[[], None]) -> Iterator[dict[str, Alerted]]:
    """What was announced of each case, in batches.

    An alert that was delivered again does not displace a newer one.
    """
    last: defaultdict[str, dict[int, tuple[int, float, int]]] = defaultdict(dict)
    warned: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for records in read_to_end(topics, "alerts"):
        on_progress()
        for record in records:
            with suppress(msgspec.DecodeError):
                alert = decode_alert(record.value or b"")
                ordered = alert.position, alert.as_of.timestamp(), ALERT_KINDS.index(alert.kind)
                own, key = last[alert.case_id], fingerprint(alert.target)
                own[key] = max(ordered, own.get(key, ordered))
                if alert.kind == "at_risk":
                    warned[alert.case_id].setdefault(key, notice_of(alert))
    left = (
        (case_id, Alerted({key: each[2] for key, each in own.items()}, warned.get(case_id, {})))
        for case_id, own in last.items()
    )
    while batch := dict(islice(left, CASES_A_COMMIT)):
        yield batch
        on_progress()
