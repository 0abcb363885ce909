"""Walk-forward evaluation: a log's predictions, had `retrain` run at a fixed interval."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event, to_datetime
from forecase.events.messages import Prediction
from forecase.models.case.state import Cases
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry
from forecase.times import describe_duration
from forecase.train.dataset.censoring import end_of_log
from forecase.train.dataset.prefixes import case_starts
from forecase.train.fitting.trainer import ProgressCallback
from forecase.train.retraining import run_round

MAX_ROUNDS = 200


@dataclass
class WalkForward:
    """Retrains on all of a log's events so far, and predicts the cases that are new to the model.

    The user's registry is not touched.
    """

    model: Model
    rules: Rules
    log: Sequence[Event]
    every: float
    device: str = "auto"
    rounds: dict[str, str] = field(default_factory=dict)  # what was done on each day, in words

    def __post_init__(self) -> None:
        starts = case_starts(self.log)
        known = dict(zip(starts, self.model.knows(starts), strict=True))
        self.events = [each for each in self.log if not known[each.case_id]]
        if not self.events:
            raise ForecaseError("The model was trained on all of these cases. Add later ones.")
        first, last = self.events[0].time, end_of_log(np.array([e.time for e in self.log]))
        self._days, self._last = np.arange(first + self.every, last, self.every).tolist(), last
        if not 0 < len(self._days) <= MAX_ROUNDS:
            raise ForecaseError(
                f"The new cases span {describe_duration(last - first)}, which is {len(self._days)} "
                f"rounds. Choose a --retrain-every that gives from 1 to {MAX_ROUNDS}."
            )

    def predictions(self, progress: ProgressCallback = lambda share: None) -> Iterator[Prediction]:
        cases: Cases = {}
        model, done = self.model, 0
        with TemporaryDirectory() as folder:
            (registry := Registry(Path(folder))).add(model)
            registry.use(model.card.version)
            for number, day in enumerate([*self._days, None]):
                until = len(self.events) if day is None else _before(self.events, day)
                monitor = Monitor(model, self.rules, "events")
                for batch in monitor.follow(
                    self.events[done:until], cases, day or self._last, alerting=False
                ):
                    yield from batch.predictions
                if day is not None:
                    self.rounds[f"{to_datetime(day):%Y-%m-%d %H:%M}"] = self._retrain(registry, day)
                    model, done = registry.load(device=self.device), until
                    model = replace(model, remembered_rules=self.model.rules)
                    progress((number + 1) / len(self._days))

    def _retrain(self, registry: Registry, day: float) -> str:
        try:
            done = run_round(self.log[: _before(self.log, day)], registry, device=self.device)
        except ForecaseError as error:  # as `retrain --every` would, it goes on
            return f"failed: {error}"
        challenge = "promoted" if done.is_promoted else "not promoted"
        challenge = challenge if done.challenger else "too little new data"
        return f"{challenge}, recalibrated" if done.recalibrated else challenge


def _before(events: Sequence[Event], time: float) -> int:
    return bisect_left(events, time, key=lambda each: each.time)
