"""Notices an export that fails to come, for the worker's log and metrics, the page and `doctor`."""

import time

from forecase.events.event import to_datetime
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import Store, has_synced_cases


def describe_late_export(store: Store, stored: StoredOffsets) -> str | None:
    """None unless one is overdue, and open cases wait for it."""
    export = stored.export
    if export is None or time.time() <= export.next_due or not has_synced_cases(store):
        return None
    return (
        f"An export was due by {to_datetime(export.next_due):%F %H:%M} UTC. Synced cases stand "
        f"as of {to_datetime(export.time):%F %H:%M}, and raise no alerts until the next sync."
    )
