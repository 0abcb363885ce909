"""Plays the fast desk's cases by any clock, with delayed and misdated events among them."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from tests.support.alert_audit import late_targets
from tests.support.fast_desk import fast_cases

DAY = 86_400
# No event that could save a target is sent within this many seconds of its deadline. So whether a
# `missed` alert is right never depends on how long the sending took.
MARGIN = 5
MOST_DELAY = 120
# A case has one of these, at one of its events.
ODDITIES = {None: 5, "delayed": 3, "dated in the future": 1, "8 days old": 1}


class LiveCases:
    """`happened` has each case's events so far, with the times at which they truly did."""

    def __init__(self, chance, seed):
        self._chance, self._cases = chance, fast_cases(seed)
        self._next, self._withheld = {}, {}
        self.happened, self.oddities = defaultdict(list), Counter()

    @property
    def events(self):
        return sum(map(len, self.happened.values()))

    def open(self, now):
        chance, events = self._chance, next(self._cases)
        if chance.random() < 0.1:
            events[0].deadline = now + DAY
        steps = [[event, None] for event in events]
        chance.choice(steps)[1] = chance.choices(list(ODDITIES), list(ODDITIES.values()))[0]
        self._next[events[0].case_id] = now, steps

    def due(self, now):
        """What to send in records of this time. Ask again within `MARGIN`, or else `release`."""
        due = []
        for case_id, (when, steps) in list(self._next.items()):
            own = self.happened.get(case_id, [])
            if when > now or late_targets(own, now + MARGIN) != late_targets(own, now - 0.01):
                continue
            event, oddity = steps.pop(0)
            due += self._happen(replace(event, time=now), oddity)
            if steps:
                self._next[case_id] = now + steps[0][0].time - event.time, steps
            else:
                del self._next[case_id]
        for case_id, (until, event) in list(self._withheld.items()):
            own = self.happened[case_id]
            known = [each for each in own if each is not event]
            if now > until or late_targets(known, now + MARGIN) - late_targets(own, now):
                due.append(self._withheld.pop(case_id)[1])
        return due

    def release(self):
        """The delayed events that are still to be sent."""
        withheld, self._withheld = self._withheld, {}
        return [event for _, event in withheld.values()]

    def _happen(self, event, oddity):
        own = self.happened[event.case_id]
        own.append(event)
        self.oddities.update([oddity] if oddity else [])
        if oddity == "delayed":
            self._withheld[event.case_id] = event.time + self._chance.uniform(0, MOST_DELAY), event
            return []
        if oddity == "dated in the future":  # a case that begins years ahead is not watched
            days = self._chance.choice([0.01, 3, 26_000] if len(own) > 1 else [0.01, 3])
            return [replace(event, time=event.time + days * DAY)]
        if oddity == "8 days old":
            own.append(replace(own[0], time=event.time - 8 * DAY))
            return [event, own[-1]]
        return [event]
