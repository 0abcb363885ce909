"""The outlook: how many of the open cases' targets will be missed today and this week."""

from datetime import date, datetime, timedelta

import msgspec
import numpy as np

from forecase.events.event import end_of_day, to_datetime
from forecase.models.baseline import LOOKUP_LEVELS
from forecase.models.distribution import UNSEEN, Floats, Integers
from forecase.models.model import Model
from forecase.models.sla.status import OVERDUE
from forecase.reporting.columns import Column, joined, label_column
from forecase.reporting.open_cases import OpenCases

DAYS = 7
# Cases share a desk, so their risks are too high or too low together. This is the spread of that
# shared error, as a share of the count. docs/reports.md says how it was chosen.
SHARED_ERROR = 0.15
_EIGHT_IN_TEN = 1.2816  # standard deviations


class Breaches(msgspec.Struct):
    """How many are expected, and a range that should hold the count 8 times in 10."""

    expected: float
    low: int
    high: int


class Prospect(msgspec.Struct):
    """Some open targets with agreed deadlines. Those already overdue are not expected again."""

    open: int
    overdue: int
    today: Breaches
    week: Breaches


class Outlook(Prospect):
    """Days are those of the SLA's time zone, and a week ends with its Sunday."""

    today_ends: datetime
    week_ends: datetime
    by_day: dict[date, float]
    by_target: dict[str, Prospect]
    by_label: dict[str, dict[str, Prospect]]


class Forecasts:
    """Each open target's chance of being missed by the end of each of the next days."""

    def __init__(self, model: Model, cases: OpenCases, target: str = "") -> None:
        zone, names = cases.sla.targets[0].calendar.zone, cases.sla.names
        today = to_datetime(cases.now).astimezone(zone).date()
        self._days = [today + timedelta(ahead) for ahead in range(DAYS)]
        self._ends = np.array([end_of_day(each, zone) for each in self._days])
        self._sunday = DAYS - 1 - today.weekday()
        wanted = [target in ("", each) for each in names]
        rows, targets = own = np.nonzero(cases.is_open & cases.is_agreed & wanted)
        self._labels, self._target = cases.labels.take(rows), Column(names, targets)

        is_overdue = cases.status[own] == OVERDUE
        self._chance = _chance_by(self._ends, model, cases, rows, targets)
        self._chance *= cases.risk[own] * ~is_overdue
        chances = self._chance[[0, self._sunday]]
        terms = (each for p in chances for each in (p, p * (1 - p)))
        self._numbers = np.array([np.ones(len(rows)), is_overdue, *terms]).T

    def outlook(self) -> Outlook:
        names = [name for name, _ in next(iter(self._labels.values), ())]
        daily = np.diff(self._chance.sum(axis=1), prepend=0).round(2).tolist()
        return Outlook(
            **msgspec.structs.asdict(self.total()),
            today_ends=to_datetime(self._ends[0]),
            week_ends=to_datetime(self._ends[self._sunday]),
            by_day=dict(zip(self._days, daily, strict=True)),
            by_target=self._by(self._target),
            by_label={name: self._by(label_column(self._labels, name)) for name in names},
        )

    def total(self) -> Prospect:
        return _prospect(self._numbers.sum(axis=0))

    def by_target_and_labels(self) -> dict[tuple[str, str], Prospect]:
        """With the labels joined, as the gauges have them."""
        labels, found = self._labels.map(joined), dict[tuple[str, str], Prospect]()
        for index, name in enumerate(self._target.values):
            own = self._target.codes == index
            sums = labels.take(own).sums(self._numbers[own])
            found |= {(name, label): _prospect(each) for label, each in sums.items()}
        return found

    def _by(self, column: Column[str]) -> dict[str, Prospect]:
        found = {value: _prospect(each) for value, each in column.sums(self._numbers).items()}
        return dict(sorted(found.items(), key=lambda each: (-each[1].week.expected, each[0])))


def _chance_by(
    ends: Floats, model: Model, cases: OpenCases, rows: Integers, targets: Integers
) -> Floats:
    """[ends, these targets]: if a clock is to run out, the chance that it does so by then.

    One that runs does so at its deadline. One on hold must first go on in time, and the lookup
    table says how long cases stay at its step.
    """
    chance = (cases.deadline[rows, targets] <= ends[:, None]).astype(float)
    held = np.flatnonzero(cases.is_on_hold[rows, targets] & (chance[-1] > 0))
    places = {name: place for place, name in enumerate(model.encoder.vocabulary.names)}
    groups = cases.activity.codes[rows[held]] * len(cases.sla.targets) + targets[held]
    for group in np.unique(groups).tolist():
        (code, index), own = divmod(group, len(cases.sla.targets)), held[groups == group]
        gaps = model.lookup.gaps[places.get(cases.activity.values[code], UNSEEN)]
        calendar, last = cases.sla.targets[index].calendar, cases.records["last_event"][rows[own]]
        slack = calendar.between_many(cases.now, ends[:, None]) - cases.time_left[rows[own], index]
        by_now, by_then = (
            np.interp(time - last, gaps, LOOKUP_LEVELS)
            for time in (cases.now, calendar.after_many(cases.now, slack))
        )
        chance[:, own] *= (by_then - by_now) / np.maximum(1 - by_now, 1e-6)
    return chance


def _prospect(sums: Floats) -> Prospect:
    still_open, overdue, *terms = sums.tolist()
    today, week = (_breaches(terms[at], terms[at + 1], still_open - overdue) for at in (0, 2))
    return Prospect(int(still_open), int(overdue), today, week)


def _breaches(mean: float, variance: float, most: float) -> Breaches:
    margin = _EIGHT_IN_TEN * np.hypot(variance**0.5, SHARED_ERROR * mean)
    low, high = max(round(mean - margin), 0), min(round(mean + margin), int(most))
    return Breaches(round(mean, 2), low, high)
