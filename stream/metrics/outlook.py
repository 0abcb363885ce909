"""The gauges of the outlook, worked out from the open cases when Prometheus asks."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from prometheus_client.core import GaugeMetricFamily

from forecase.models.monitor.monitor import Monitor
from forecase.reporting.columns import Labels
from forecase.reporting.desk import Desk
from forecase.reporting.open_cases import OTHER
from forecase.reporting.outlook import Forecasts
from forecase.stream.desk_reader import DeskReader, WorkerProgress
from forecase.stream.errors import OutageError
from forecase.stream.metrics.cases import MAX_LABEL_VALUES
from forecase.stream.state.store import Store


def outlook_gauges(store: Store | None, monitor: Monitor) -> list[GaugeMetricFamily]:
    """Expected counts add up, and ranges do not, so those are given for the whole process."""
    expected, bounds = gauges = [
        GaugeMetricFamily(f"forecase_{name}", about, labels=labels)
        for name, about, labels in [
            (
                "breaches_expected",
                "Open targets expected to be missed.",
                ["within", "target", "label"],
            ),
            (
                "breaches_range",
                "The range that holds their count 8 times in 10.",
                ["within", "bound"],
            ),
        ]
    ]
    with suppress(OutageError):
        if store is None or (progress := WorkerProgress.read(store, monitor)).is_rebuilding:
            return gauges
        cases = Desk(monitor, DeskReader(store), progress.now).open_cases
        sizes = cases.labels.sums(np.ones((len(cases), 1)))
        common = set(sorted(sizes, key=lambda each: -sizes[each][0])[:MAX_LABEL_VALUES])

        def capped(labels: Labels) -> Labels:
            return labels if labels in common else tuple((name, OTHER) for name, _ in labels)

        forecasts = Forecasts(monitor.model, replace(cases, labels=cases.labels.map(capped)))
        total = forecasts.total()
        groups = forecasts.by_target_and_labels() or {(monitor.sla.names[0], ""): total}
        for within in ("today", "week"):
            for key, prospect in groups.items():
                expected.add_metric([within, *key], getattr(prospect, within).expected)
            for bound in ("low", "high"):
                bounds.add_metric([within, bound], getattr(getattr(total, within), bound))
    return gauges
