"""Live accuracy by model version, beside the lookup table's and the held-out figures."""

from collections.abc import Iterable
from operator import add

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from forecase.config.targets import DEFAULT_TARGET
from forecase.models.monitor.delayed_scoring import Errors, LiveErrors
from forecase.stream.model_reloader import ModelReloader
from forecase.times import DAY

TASKS = ("next_activity", "next_time", "remaining_time")
MAX_VERSIONS = 5


class AccuracyMetrics:
    """Prometheus counters of the live predictions' errors."""

    def __init__(self, models: ModelReloader) -> None:
        self._models = models
        self._errors: dict[str, dict[str, Errors]] = {}

    def add(self, errors: LiveErrors) -> None:
        # Replaced and not changed in place, since scrapes read it from another thread.
        totals = dict(self._errors)
        for (version, task), new in errors.items():
            old = totals.get(version, {}).get(task, Errors())
            summed = Errors(*map(add, old, new))
            totals[version] = totals.get(version, {}) | {task: summed}
        newest = sorted(totals)[-MAX_VERSIONS:]
        self._errors = {
            key: each for key, each in totals.items() if key in (*newest, self._models.version)
        }

    def collect(self) -> Iterable[Metric]:
        scored = CounterMetricFamily(
            "forecase_scored_predictions",
            "Predictions whose answer has come.",
            labels=["model", "task"],
        )
        wrong = CounterMetricFamily(
            "forecase_wrong_activities",
            "Next activities that were wrong.",
            labels=["model", "predictor"],
        )
        seconds = CounterMetricFamily(
            "forecase_error_seconds",
            "Absolute error of p50.",
            labels=["model", "task", "predictor"],
        )
        for version in {self._models.version, *self._errors}:
            for task in TASKS:
                errors = self._errors.get(version, {}).get(task, Errors())
                scored.add_metric([version, task], errors.scored)
                for predictor, total in (("model", errors.model), ("lookup", errors.lookup)):
                    if task == "next_activity":
                        wrong.add_metric([version, predictor], total)
                    else:
                        seconds.add_metric([version, task, predictor], total)
        return [scored, wrong, seconds, *self._held_out()]

    def _held_out(self) -> list[Metric]:
        card = self._models.monitor.model.card
        wrong = GaugeMetricFamily(
            "forecase_held_out_wrong_ratio", "Next activities wrong in training.", labels=["model"]
        )
        seconds = GaugeMetricFamily(
            "forecase_held_out_error_seconds", "Mean error in training.", labels=["model", "task"]
        )
        trained = GaugeMetricFamily(
            "forecase_model_trained_timestamp_seconds",
            "When the model was trained.",
            labels=["model"],
        )
        trained.add_metric([card.version], card.trained_at.timestamp())
        if (accuracy := card.scores.get("next_activity_accuracy")) is not None:
            wrong.add_metric([card.version], 1 - accuracy)
        for task, name in (
            ("next_time", "next_time_mae_days"),
            ("remaining_time", "remaining_mae_days"),
        ):
            if (days := card.scores.get(name)) is not None:
                seconds.add_metric([card.version, task], days * DAY)
        brier = GaugeMetricFamily(
            "forecase_held_out_risk_brier",
            "The risk's Brier score in training.",
            labels=["model", "target"],
        )
        for target, scores in ({DEFAULT_TARGET: card.scores} | card.target_scores).items():
            if (score := scores.get("risk_brier")) is not None:
                brier.add_metric([card.version, target], score)
        return [wrong, seconds, brier, trained]
