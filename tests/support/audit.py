"""Compares what a deployment did with what `predict` gives for the same events."""

import time
from collections import defaultdict
from dataclasses import dataclass

import msgspec

from forecase.models.monitor.monitor import Monitor
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.transaction import CaseTransaction
from tests.support.deployment import PATIENCE_SECONDS

PREFIX_FIELDS = ("position", "start", "first_step", "time", "step")


class Identified(msgspec.Struct):
    id: str
    case_id: str
    trigger: str


@dataclass
class Findings:
    lost: int = 0
    unexpected: int = 0
    different: int = 0
    ids_with_two_contents: int = 0
    spoiled_prefixes: int = 0


class Audit:
    """`live` has more events, by case. Their answers depend on the clock, and are only counted."""

    def __init__(self, model, events, live=None):
        self.cases, monitor = {}, Monitor(model)
        self.expected = {
            each.id: msgspec.json.encode(each)
            for start in range(0, len(events), 4_096)
            for each in monitor.advance(events[start : start + 4_096], self.cases).predictions
        }
        self._contents, self.delivered = defaultdict(set), 0
        self._live = {} if live is None else live  # which may still grow
        self._live_ids, self._answers = set(), defaultdict(set)

    @property
    def repeats(self):
        return self.delivered - len(self._contents)

    def observe(self, values):
        """Take all the values so far, and return how many predictions are still missing."""
        decode = msgspec.json.Decoder(Identified).decode
        for value in values[self.delivered :]:
            message = decode(value)
            self._contents[message.id].add(value)
            if message.case_id in self._live:
                self._live_ids.add(message.id)
                if message.trigger == "event":
                    self._answers[message.case_id].add(message.id)
        self.delivered = len(values)
        unanswered = sum(max(-each, 0) for each in self._surplus_answers())
        return len(self.expected.keys() - self._contents.keys()) + unanswered

    def findings(self, deployment, seconds=PATIENCE_SECONDS):
        until = time.monotonic() + seconds
        while self.observe(deployment.raw()) and time.monotonic() < until:
            time.sleep(0.2)
        store = RedisStore(deployment.redis_url, deployment.process)
        while self.spoiled(store) and time.monotonic() < until:
            time.sleep(0.5)  # a rebuild may still be under way
        return self.compare(deployment.everything(), store)

    def compare(self, values, store):
        return Findings(
            lost=self.observe(values),
            unexpected=len(self._contents.keys() - self.expected.keys() - self._live_ids)
            + sum(max(each, 0) for each in self._surplus_answers()),
            different=sum(
                self.expected.get(key, *got) not in got
                for key, got in self._contents.items()
                if len(got) == 1
            ),
            ids_with_two_contents=sum(len(got) > 1 for got in self._contents.values()),
            spoiled_prefixes=self.spoiled(store),
        )

    def spoiled(self, store):
        stored = CaseTransaction.begin(store, self.cases).cases
        return sum(prefix(stored.get(key)) != prefix(case) for key, case in self.cases.items())

    def _surplus_answers(self):
        return [len(self._answers[key]) - len(events) for key, events in self._live.items()]


def prefix(case):
    """The totals are kept in order of arrival, which says nothing."""
    if case is None:
        return None
    totals = sorted(case.list("totals").tolist())
    return (
        [case.head[e] for e in PREFIX_FIELDS],
        case.ended_at,
        case.list("recent").tolist(),
        totals,
    )
