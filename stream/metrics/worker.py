"""A worker's Prometheus metrics, updated once a batch. docs/metrics.md lists them."""

import time
from collections import Counter as Counts
from collections.abc import Collection, Iterable, Sequence
from itertools import product
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric

from forecase.events.messages import AlertKind
from forecase.events.synced import Export
from forecase.models.case.state import Result
from forecase.models.monitor.monitor import BatchResult
from forecase.models.monitor.snapshot import EVENT, TRIGGERS
from forecase.stream.errors import RESTART_CAUSES
from forecase.stream.health import Health
from forecase.stream.kafka.codec import DecodedBatch
from forecase.stream.metrics.accuracy import AccuracyMetrics
from forecase.stream.metrics.cases import case_gauges
from forecase.stream.metrics.outlook import outlook_gauges
from forecase.stream.metrics.record import RecordMetrics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.store import Store

SECONDS_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    """A worker's metrics. Its task and commit threads write them, and a scrape's thread reads.

    Counters are this worker's own. The case gauges are shared, so one worker exports them.
    """

    def __init__(self, process: str, store: Store, models: ModelReloader, health: Health) -> None:
        self._process, self._store, self._models, self._health = process, store, models, health
        self._own = own = CollectorRegistry()
        self._accuracy = AccuracyMetrics(models)
        self._record = RecordMetrics(own)
        self._exports_cases = False
        ProcessCollector(registry=own)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"forecase_{name}", about, labels, registry=own)

        def gauge(name: str, about: str) -> Gauge:
            return Gauge(f"forecase_{name}", about, registry=own)

        def histogram(name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"forecase_{name}", about, buckets=buckets, registry=own)

        self.lost_events = counter("lost_events", "Events that Kafka deleted unread.")
        self.task_restarts = counter("task_restarts", "New claims of the partitions.", "cause")
        self.rules_differ = gauge("rules_differ", "1 while the workers have different rules.")
        self._events = counter("events", "Events accepted.")
        self._repeats = counter("repeated_events", "Events with a repeated id, or seeded already.")
        self._future = counter("future_events", "Events dated after their Kafka record.")
        self._rejections = counter("rejections", "Messages that could not be used.")
        self._skipped = counter("skipped_messages", "Messages that are not events.", "reason")
        self._predictions = counter("predictions", "Predictions published.", "trigger")
        self._baselines = counter("baseline_predictions", "Predictions for which the model failed.")
        self._partial = counter("partial_cases", "Cases first seen midway.")
        self._alerts = counter("alerts", "Alerts published.", "kind", "target")
        self._new_activities = counter("unseen_activities", "Events of a step new to the model.")
        self._new_resources = counter("unseen_resources", "Events of a resource new to the model.")
        self._lag = gauge("lag_events", "Events waiting in this worker's partitions.")
        self._partitions = gauge("partitions", "Partitions that this worker holds.")
        self._rebuilding = gauge("rebuilding", "1 while state is rebuilt from the events topic.")
        self._watermark = gauge(
            "clock_timestamp_seconds", "The time up to which silences are checked."
        )
        self._exported_at = gauge("export_timestamp_seconds", "The time of the newest export.")
        self._export_overdue = gauge("export_overdue", "1 while cases wait for a late export.")
        self._batch_size = histogram(
            "batch_size_events", "Events in a batch.", (1, 4, 16, 64, 256, 1_024, 2_048)
        )
        self._inference = histogram(
            "inference_seconds", "Time in the models, a batch.", SECONDS_BUCKETS
        )
        self._latencies, self._latency_sum = np.zeros(len(SECONDS_BUCKETS) + 1, dtype=np.int64), 0.0
        for trigger in TRIGGERS:
            self._predictions.labels(trigger)
        for cause in RESTART_CAUSES:
            self.task_restarts.labels(cause)

    def record_batch(
        self,
        batch: DecodedBatch,
        result: BatchResult,
        added: Sequence[Result],
        withdrawn: Sequence[Result],
    ) -> None:
        self._record.add(added, withdrawn)
        self._repeats.inc(result.repeats)
        self._future.inc(result.future_events)
        self._rejections.inc(len(batch.rejections))
        for reason in ("tombstone", "filtered", "erased"):
            self._skipped.labels(reason).inc(batch.skipped[reason])
        self._new_activities.inc(result.unseen_activities)
        self._new_resources.inc(result.unseen_resources)
        if batch.events:
            self._batch_size.observe(len(batch.events))
        latencies = (time.time() - np.array(batch.received)).clip(min=0)
        buckets = np.searchsorted(SECONDS_BUCKETS, latencies)
        self._latencies = self._latencies + np.bincount(buckets, minlength=len(self._latencies))
        self._latency_sum += float(latencies.sum())
        self._record_result(result)
        # Last, so that a scrape that counts an event has all else about it too.
        self._events.inc(len(batch.events) - result.repeats)

    def _record_result(self, result: BatchResult) -> None:
        for rows in (part.rows for part in result.parts):
            for code, count in enumerate(np.bincount(rows["trigger"]).tolist()):
                self._predictions.labels(TRIGGERS[code]).inc(count)
            self._baselines.inc(int(rows["baseline"].sum()))
            is_first = (rows["position"] == 1) & (rows["trigger"] == EVENT)
            self._partial.inc(int((rows["partial"] & is_first).sum()))
        for key, count in Counts(
            [(each.kind, each.target) for each in result.alert_messages]
        ).items():
            self._alerts.labels(*key).inc(count)
        self._inference.observe(result.inference_seconds)
        self._accuracy.add(result.errors)

    def set_assignment(
        self, partitions: Collection[int], lag: int, rebuilding: bool, watermark: float | None
    ) -> None:
        self._exports_cases = 0 in partitions
        self._partitions.set(len(partitions))
        self._lag.set(lag)
        self._rebuilding.set(rebuilding)
        if watermark is not None:
            self._watermark.set(watermark)

    def drop_erased_labels(self) -> None:
        self._record.keep_labels_of(self._store.record())

    def set_export(self, export: Export | None, is_overdue: bool) -> None:
        self._exported_at.set(export.time if export else 0)
        self._export_overdue.set(is_overdue)

    def clear_assignment(self) -> None:
        self._export_overdue.set(False)
        self.set_assignment((), 0, False, None)

    def collect(self) -> Iterable[Metric]:
        monitor, store = self._models.monitor, self._store if self._exports_cases else None
        self._record.begin(monitor.sla.names)
        for key in product(get_args(AlertKind), monitor.sla.names):
            self._alerts.labels(*key)  # from 0, so that `increase` sees the first alert
        families = [*self._own.collect(), *self._current(), *self._accuracy.collect()]
        families += case_gauges(store, monitor.rules.label) + outlook_gauges(store, monitor)
        for family in families:
            family.samples = [
                sample._replace(labels={"process": self._process, **sample.labels})
                for sample in family.samples
                if not sample.name.endswith("_created")
            ]
            yield family

    def _current(self) -> Iterable[Metric]:
        bounds = [*(str(float(bound)) for bound in SECONDS_BUCKETS), "+Inf"]
        yield HistogramMetricFamily(
            "forecase_latency_seconds",
            "From an event's Kafka timestamp until Kafka had its prediction.",
            list(zip(bounds, self._latencies.cumsum().tolist(), strict=True)),
            self._latency_sum,
        )
        yield GaugeMetricFamily(
            "forecase_healthy", "1 while /healthz says so.", not self._health.problem
        )
        up = GaugeMetricFamily("forecase_server_up", "0 while a server is away.", labels=["server"])
        for server in ("Kafka", "Redis"):
            up.add_metric([server.lower()], self._health.away != server)
        yield up
        model = GaugeMetricFamily("forecase_model_info", "The model in use.", labels=["version"])
        model.add_metric([self._models.version], 1)
        yield model
        about = "1 while the registry's current version cannot be loaded."
        yield GaugeMetricFamily("forecase_model_refused", about, bool(self._models.refusal))
