"""Counters of the targets' results, and of how the risks and warnings before them turned out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product

from prometheus_client import CollectorRegistry, Counter

from forecase.models.case.state import Result
from forecase.reporting.open_cases import OTHER
from forecase.reporting.record import RecordTable
from forecase.reporting.record_counts import Counts
from forecase.stream.metrics.cases import MAX_LABEL_VALUES

_SCORED = ("met", "missed")


class RecordMetrics:
    """What this worker has added to the record."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"forecase_{name}", about, ["target", *labels], registry=registry)

        self._results = counter("results", "SLA clocks that stopped.", "result", "label")
        self._withdrawn = counter("withdrawn_results", "Results taken back.", "result", "label")
        self._warned = counter("warned_results", "Results that an alert came before.", "result")
        self._risks = counter("scored_risks", "Risks whose result has come.", "result")
        self._errors = counter("risk_squared_error", "Their squared errors, summed.")
        self._labels: set[str] = set()

    def begin(self, targets: Iterable[str]) -> None:
        """From 0, so that `increase` sees the first result."""
        for target, result in product(targets, _SCORED):
            self._warned.labels(target, result)
            self._risks.labels(target, result)
            self._errors.labels(target)
            for counter, label in product((self._results, self._withdrawn), {"", *self._labels}):
                counter.labels(target, result, label)

    def add(self, added: Sequence[Result], withdrawn: Sequence[Result]) -> None:
        for counter, results in ((self._results, added), (self._withdrawn, withdrawn)):
            for key, own in _grouped(results, self._label).items():
                counter.labels(*key).inc(len(own))
        scored = (each for each in added if each.status in _SCORED)
        for (target, status, _), own in _grouped(scored, lambda _: "").items():
            risks, truth = b"".join([each.risks for each in own]), 100 * (status == "missed")
            self._warned.labels(target, status).inc(sum(each.notice is not None for each in own))
            self._risks.labels(target, status).inc(len(risks))
            self._errors.labels(target).inc(sum([(each - truth) ** 2 for each in risks]) / 10_000)

    def keep_labels_of(self, record: Counts) -> None:
        """Drop the series of labels that the record no longer has, as after an erasure."""
        kept = {" / ".join(v for _, v in each) for each in RecordTable.of(record).labels.values}
        dropped, self._labels = self._labels - kept, self._labels & kept
        for counter in (self._results, self._withdrawn):
            samples = [each.labels for family in counter.collect() for each in family.samples]
            for series in {tuple(each.values()) for each in samples if each["label"] in dropped}:
                counter.remove(*series)

    def _label(self, result: Result) -> str:
        label = " / ".join(result.labels.values())
        if label not in self._labels and len(self._labels) < MAX_LABEL_VALUES:
            self._labels = self._labels | {label}  # replaced, as a scrape may be reading it
        return label if label in self._labels else OTHER


def _grouped(
    results: Iterable[Result], label: Callable[[Result], str]
) -> dict[tuple[str, str, str], list[Result]]:
    groups = defaultdict(list)
    for each in results:
        groups[each.target, each.status, label(each)].append(each)
    return groups
