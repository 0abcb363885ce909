"""Has a worker's loops compiled, or loaded from disk, before it holds any partition."""

from forecase.events.event import Event
from forecase.models.monitor.monitor import Monitor
from forecase.stream.checkpoint.outbox import encode_result
from forecase.stream.state.transaction import CaseTransaction
from forecase.times import LEAP


def warm_up(monitor: Monitor) -> None:
    """Take a made-up case through two seedings and a miss. Nothing is kept."""
    activity, lifecycle = monitor.model.encoder.encoding.steps[0]
    first, later = (Event("case", activity, e * LEAP, "", lifecycle, LEAP) for e in (0.0, 9.0))
    transaction = CaseTransaction({})
    monitor.adopt([([first], first.time)], transaction.cases)
    result = monitor.advance([later], transaction.cases, [later.time])
    encode_result(result)
    transaction.prepare(monitor, 0, moves=result.moves)
    (case,) = transaction.cases.values()
    monitor.adopt([([first], later.time)], {"case": case})
