"""The gauges of open cases, read from the store's tally when Prometheus asks."""

import re
from collections import Counter
from collections.abc import Sequence

from prometheus_client.core import GaugeMetricFamily

from forecase.stream.errors import OutageError
from forecase.stream.state.store import Store
from forecase.stream.state.transaction import OTHER, read_cell

MAX_ACTIVITIES = 100
MAX_LABEL_VALUES = 50

_TAKEN = {"activity", "label", "process", "job", "instance"}


def case_gauges(store: Store | None, label_names: Sequence[str]) -> list[GaugeMetricFamily]:
    """`label` has all of a case's labels in one, so that a dashboard need not know their names."""
    names = ["activity", "label", *map(prometheus_name, label_names)]
    open_, at_risk, overdue = gauges = [
        GaugeMetricFamily("forecase_cases_open", "Open cases.", labels=names),
        GaugeMetricFamily("forecase_cases_at_risk", "Open cases likely to be late.", labels=names),
        GaugeMetricFamily(
            "forecase_cases_overdue", "Open cases past their deadline.", labels=names
        ),
    ]
    try:
        tally = {} if store is None else store.tally()
    except OutageError:
        return gauges

    cells = [(read_cell(text), count) for text, count in tally.items()]
    rows = [
        (c.activity, tuple(c.labels.get(name, "") for name in label_names), c.status, n)
        for c, n in cells
    ]
    activities, labels = Counter[str](), Counter[tuple[str, ...]]()
    for activity, values, _, count in rows:
        activities[activity] += count
        labels[values] += count
    shown_activities = dict(activities.most_common(MAX_ACTIVITIES))
    shown_labels = dict(labels.most_common(MAX_LABEL_VALUES))

    groups: dict[tuple[str, ...], Counter[str]] = {}
    for activity, values, status, count in rows:
        values = values if values in shown_labels else (OTHER,) * len(values)
        group = (activity if activity in shown_activities else OTHER, " / ".join(values), *values)
        groups.setdefault(group, Counter())[status] += count
    if store is not None and not groups:
        groups[("",) * len(names)] = Counter()  # so that a sum is 0, and not missing
    for group, counts in groups.items():
        open_.add_metric(group, counts.total())
        at_risk.add_metric(group, counts["at_risk"])
        overdue.add_metric(group, counts["overdue"])
    return gauges


def prometheus_name(name: str) -> str:
    """A label's name as Prometheus allows it.

    >>> prometheus_name("org:group"), prometheus_name("job")
    ('org_group', 'label_job')
    """
    plain = re.sub(r"[^A-Za-z0-9]", "_", name)
    return plain if plain[:1].isalpha() and plain not in _TAKEN else f"label_{plain}"
