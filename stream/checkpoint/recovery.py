"""Recovery after the store has lost commits, which shows as Kafka's offsets being ahead of it.

Every partition is first replayed up to its committed offset, publishing nothing. Events cannot
tell which alerts went out or which timers fired, so that is restored here, before any goes further.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from forecase.events.messages import Alert
from forecase.models.case.state import ALERT_KINDS, Status
from forecase.models.monitor.monitor import BatchResult, Monitor
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.checkpoint.outbox import encode_result
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics
from forecase.stream.state.store import SHARDS, Changes, Store
from forecase.stream.state.transaction import CaseTransaction

logger = logging.getLogger(__name__)

CASES_A_COMMIT = 2_048

_STATUSES = {kind: status for status, kind in ALERT_KINDS.items()}
_decode = msgspec.json.Decoder(Alert).decode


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
        for case_id, case in transaction.cases.items():
            case.status = case.alerted = alerted[case_id]
            case.has_alerted = True
        committer.commit(committer.prepare(transaction.prepare(monitor, keep_closed), []))

    times = [each.timers_until for each in committer.latest.rebuild.values() if each.timers_until]
    while times and (due := store.due(range(SHARDS), max(times), CASES_A_COMMIT)):
        transaction = CaseTransaction.begin(store, due)
        alerts = BatchResult(alerts=monitor.check(transaction.cases, max(times)).alerts)
        changes = transaction.prepare(monitor, keep_closed)
        committer.commit(committer.prepare(changes, encode_result(alerts)))
        on_progress()
    committer.commit(committer.prepare(Changes(), [], ends_rebuild=True))
    logger.warning("The rebuild is complete.")


def last_alerts(topics: Topics, on_progress: Callable[[], None]) -> Iterator[dict[str, Status]]:
    """In batches of cases. An alert that was delivered again does not displace a newer one."""
    last: dict[str, tuple[int, float, Status]] = {}
    for records in read_to_end(topics, "alerts"):
        on_progress()
        for record in records:
            with suppress(msgspec.DecodeError):
                alert = _decode(record.value or b"")
                ordered = alert.position, alert.as_of.timestamp(), _STATUSES[alert.kind]
                last[alert.case_id] = max(ordered, last.get(alert.case_id, ordered))
    left = ((case_id, status) for case_id, (_, _, status) in last.items())
    while batch := dict(islice(left, CASES_A_COMMIT)):
        yield batch
        on_progress()
