"""The likely path: a case's remaining steps, found by rolling the model forward.

Always taking the likeliest next step can loop for ever. So many paths are drawn, and the one that
is most like the others is kept (minimum Bayes risk decoding).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from forecase.events.event import to_datetime
from forecase.events.messages import Prediction
from forecase.models.case.event_columns import EVENT
from forecase.models.case.hashing import resource_key
from forecase.models.case.prefix import extend
from forecase.models.case.table import CaseTable
from forecase.models.distribution import END, UNSEEN, Floats
from forecase.models.features.attributes import USUAL
from forecase.models.model import Model
from forecase.models.sla.business_calendar import Calendar

DRAWS = 48
MAX_STEPS_AHEAD = 100
CHUNK_CASES = 40

# Every case gets the same draws, evenly spread at each step, so its path repeats exactly.
_LEVELS = np.random.default_rng(0).permuted(
    np.broadcast_to((np.arange(DRAWS) + 0.5) / DRAWS, (MAX_STEPS_AHEAD, 2, DRAWS)), axis=2
)

Walk = list[tuple[int, float]]  # each step's place in the vocabulary, and its time


class PathStep(msgspec.Struct, gc=False):
    """A step of the likely path."""

    activity: str
    time: datetime
    probability: float  # that it happens, and for a repeat, that it happens so many times


class PathFinder:
    """Rolls one model forward. `ends` has the chance that each step ends a case as it happens."""

    def __init__(self, model: Model, ends: Floats, calendar: Calendar) -> None:
        self._model, self._ends, self._calendar = model, ends, calendar
        self._end_levels = np.random.default_rng(1).random((MAX_STEPS_AHEAD, DRAWS))

    def find(self, cases: CaseTable, made: Sequence[Prediction]) -> Iterator[list[PathStep]]:
        """For cases that go on, each with the prediction that was `made` for it."""
        for start in range(0, len(cases), CHUNK_CASES):
            some = slice(start, start + CHUNK_CASES)
            walks = self._walk(cases[some], np.array([e.as_of.timestamp() for e in made[some]]))
            for at, prediction in enumerate(made[some]):
                yield self._consensus(walks[at * DRAWS : (at + 1) * DRAWS], prediction)

    def _walk(self, cases: CaseTable, as_of: Floats) -> list[Walk]:
        """`DRAWS` for each case, one case after another."""
        states = cases[np.arange(len(cases)).repeat(DRAWS)].unpack()
        now, going = as_of.repeat(DRAWS), np.arange(len(states))
        walks: list[Walk] = [[] for _ in going]
        keys = np.array(self._model.encoder.vocabulary.keys, np.uint64)
        for (step_levels, gap_levels), end_levels in zip(_LEVELS, self._end_levels, strict=True):
            own, draws = CaseTable.of_records(states, cases.texts)[going], going % DRAWS
            forecast = self._model.forecast(own, now[going] - own.column("time"))
            forecast.next_steps[:, UNSEEN] = 0
            totals = forecast.next_steps.cumsum(axis=1)
            steps = (totals < step_levels[draws, None] * totals[:, -1:]).sum(axis=1)
            now[going] += forecast.gap.quantiles(gap_levels[draws, None])[:, 0]
            events = np.zeros((steps != END).sum(), EVENT)
            events["case"], events["step"] = going[steps != END], keys[steps[steps != END]]
            events["time"], events["resource_key"] = now[events["case"]], resource_key(USUAL)
            extend(states, events)
            for at, step, time in zip(
                going.tolist(), steps.tolist(), now[going].tolist(), strict=True
            ):
                if step != END:
                    walks[at].append((step, time))
            going = going[(steps != END) & (end_levels[draws] >= self._ends[steps])]
            if not len(going):
                break
        return walks

    def _consensus(self, walks: list[Walk], made: Prediction) -> list[PathStep]:
        """Its times are stretched to meet the prediction's next event and expected end."""
        now, end = made.as_of.timestamp(), made.expected_end.timestamp()
        traces = [[step for step, _ in each] for each in walks]
        ended = [[*each, END] for each in traces]
        best = traces[int(cdist(ended, ended, scorer=OSA.normalized_similarity).sum(1).argmax())]
        if not best:
            return []
        times = defaultdict(list)  # by a step, and how often it has come before
        for trace, walk in zip(traces, walks, strict=True):
            for key, (_, time) in zip(_numbered(trace), walk, strict=True):
                times[key].append(time)
        seen = [times[key] for key in _numbered(best)]
        worked = self._calendar.between_many(now, [float(np.median(each)) for each in seen])
        worked = np.maximum.accumulate(worked)
        bounds = self._calendar.between_many(now, [now + made.next_event_seconds.p50, end])
        worked = np.interp(worked, [worked[0], worked[-1] + 1e-6], bounds)
        stretched = np.minimum(self._calendar.after_many(now, worked.round()), end)
        stretched[-1] = end
        names = self._model.encoder.vocabulary.names
        return [
            PathStep(names[step] or "", to_datetime(time), round(len(each) / DRAWS, 2))
            for step, time, each in zip(best, stretched.tolist(), seen, strict=True)
        ]


def _numbered(trace: list[int]) -> Iterator[tuple[int, int]]:
    counts: defaultdict[int, int] = defaultdict(int)
    for step in trace:
        counts[step] += 1
        yield step, counts[step]
