"""Ends a rebuild. Events cannot tell which alerts went out, or which silences were announced."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from forecase.events.messages import Alert
from forecase.models.case.state import Status
from forecase.models.monitor.alerts import ALERT_KINDS
from forecase.models.monitor.monitor import BatchResult, Monitor
from forecase.stream.checkpoint.committer import Committer, Servers
from forecase.stream.kafka.codec import parcels_of
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics
from forecase.stream.state.store import SHARDS, Commit
from forecase.stream.state.transaction import CaseTransaction

logger = logging.getLogger(__name__)

CASES_A_COMMIT = 2_048

_STATUSES = {kind: status for status, kind in ALERT_KINDS.items()}
_decode = msgspec.json.Decoder(Alert).decode


def finish_rebuild(
    servers: Servers,
    tenure: Committer,
    monitor: Monitor,
    keep_closed: float,
    on_progress: Callable[[], None],
) -> None:
    for alerted in last_alerts(servers.topics, on_progress):
        checkout = CaseTransaction(servers.store, alerted)
        for case_id, case in checkout.cases.items():
            case.status = case.alerted = alerted[case_id]
            case.has_alerted = True
        tenure.commit(checkout.commit(monitor, keep_closed), [])

    checked = [mark.checked_until for mark in tenure.ledger.rebuild.values() if mark.checked_until]
    while checked and (due := servers.store.due(range(SHARDS), max(checked), CASES_A_COMMIT)):
        checkout = CaseTransaction(servers.store, due)
        news = BatchResult(alerts=monitor.check(checkout.cases, max(checked)).alerts)
        tenure.commit(checkout.commit(monitor, keep_closed), parcels_of(news))
        on_progress()
    tenure.commit(Commit(), [], ends_rebuild=True)
    tenure.seek()
    logger.warning("The rebuild is complete.")


def last_alerts(topics: Topics, on_progress: Callable[[], None]) -> Iterator[dict[str, Status]]:
    """In batches of cases. An alert that was delivered again does not displace a newer one."""
    last: dict[str, tuple[int, float, Status]] = {}
    for records in read_to_end(topics, "alerts"):
        on_progress()
        for record in records:
            with suppress(msgspec.DecodeError):
                alert = _decode(record.value or b"")
                standing = alert.position, alert.as_of.timestamp(), _STATUSES[alert.kind]
                last[alert.case_id] = max(standing, last.get(alert.case_id, standing))
    left = ((case_id, status) for case_id, (_, _, status) in last.items())
    while batch := dict(islice(left, CASES_A_COMMIT)):
        yield batch
        on_progress()
