"""The gauges of open cases, read from the store's tally when Prometheus asks."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from prometheus_client.core import GaugeMetricFamily

from forecase.events.messages import OpenStatus
from forecase.reporting.open_cases import OTHER
from forecase.stream.errors import OutageError
from forecase.stream.state.store import Store
from forecase.stream.state.transaction import read_cell

MAX_ACTIVITIES = 100
MAX_LABEL_VALUES = 50

_TAKEN = {"activity", "label", "process", "job", "instance"}


def case_gauges(store: Store | None, label_names: Sequence[str]) -> list[GaugeMetricFamily]:
    """`label` has all of a case's labels in one, so that a dashboard need not know their names."""
    names = ["activity", "label", *map(prometheus_name, label_names)]
    open_, at_risk, overdue, paused, targets, unseeded, unwatched = gauges = [
        GaugeMetricFamily(f"forecase_{name}", about, labels=labels)
        for name, about, labels in [
            ("cases_open", "Open cases.", names),
            ("cases_at_risk", "Open cases likely to be late.", names),
            ("cases_overdue", "Open cases past their deadline.", names),
            ("cases_paused", "Open cases whose clocks are paused.", names),
            ("targets_open", "Open SLA targets.", ["target", "status", "label"]),
            ("cases_needing_seeding", "Open cases that lack what a changed rule needs.", []),
            ("cases_unwatched", "Cases that have not ended, but get no checks or alerts.", []),
        ]
    ]
    try:
        tally = {} if store is None else store.tally()
        if store is not None:
            unwatched.add_metric([], store.unwatched())
    except OutageError:
        return gauges

    cells = [(read_cell(text), count) for text, count in tally.items()]
    rows = [(c, tuple(c.labels.get(name, "") for name in label_names), n) for c, n in cells]
    activities, labels = Counter[str](), Counter[tuple[str, ...]]()
    for cell, values, count in rows:
        activities[cell.activity] += count
        labels[values] += count
    shown_activities = dict(activities.most_common(MAX_ACTIVITIES))
    shown_labels = dict(labels.most_common(MAX_LABEL_VALUES))

    groups: dict[tuple[str, ...], Counter[str]] = {}
    by_target = Counter[tuple[str, str, str]]()
    for cell, values, count in rows:
        values = values if values in shown_labels else (OTHER,) * len(values)
        activity = cell.activity if cell.activity in shown_activities else OTHER
        label = " / ".join(values)
        groups.setdefault((activity, label, *values), Counter())[cell.status] += count
        for target, status in cell.targets.items():
            # Each status is there, so that a sum is 0 and not missing.
            by_target.update(
                {(target, e, label): count * (e == status) for e in get_args(OpenStatus)}
            )
    if store is not None:
        groups = groups or {("",) * len(names): Counter()}
        unseeded.add_metric([], sum(count for cell, count in cells if cell.needs_seeding))
    for key, count in by_target.items():
        targets.add_metric(key, count)
    for group, counts in groups.items():
        open_.add_metric(group, counts.total())
        at_risk.add_metric(group, counts["at_risk"])
        overdue.add_metric(group, counts["overdue"])
        paused.add_metric(group, counts["paused"])
    return gauges


def prometheus_name(name: str) -> str:
    """A label's name as Prometheus allows it.

    >>> prometheus_name("org:group"), prometheus_name("job")
    ('org_group', 'label_job')
    """
    plain = re.sub(r"[^A-Za-z0-9]", "_", name)
    return plain if plain[:1].isalpha() and plain not in _TAKEN else f"label_{plain}"
