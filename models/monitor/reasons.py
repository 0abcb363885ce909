"""Plain facts behind a case's standing, each of which a person can check against the log."""

import numpy as np

from forecase.events.messages import Prediction
from forecase.models.baseline import LOOKUP_LEVELS
from forecase.models.case.state import TOTAL
from forecase.models.distribution import UNSEEN
from forecase.models.model import Model
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.times import describe_duration

_HALF, _MOST = (int(np.abs(LOOKUP_LEVELS - level).argmin()) for level in (0.5, 0.9))
_MANY_REPEATS = 3


def explain(model: Model, snapshot: CaseSnapshot, prediction: Prediction) -> list[str]:
    state, lookup, vocabulary = snapshot.state, model.lookup, model.encoder.vocabulary
    step = vocabulary.name(state.activity, state.lifecycle)
    silence = state.scored_at - state.time
    if (ended_at := snapshot.ended_at) is not None:
        margin = describe_duration(abs(snapshot.deadline - ended_at))
        side = "after" if ended_at > snapshot.deadline else "before"
        ended = f"ended {margin} {side} its deadline"
        inferred = f"taken as finished after {describe_duration(silence)} of quiet since {step}"
        return [ended, inferred] if state.ended_at is None else [ended]

    reasons = []
    left, allowed = snapshot.deadline - state.scored_at, snapshot.deadline - state.start
    if left <= 0:
        ago = f"{describe_duration(-left)} ago" if left <= -1 else "just now"
        reasons.append(f"its deadline passed {ago}")
    else:
        reasons.append(
            f"{describe_duration(left)} left of the {describe_duration(allowed)} allowed"
        )
    if snapshot.step == UNSEEN:
        return [*reasons, f"its last step, {step}, was never seen in training"]

    if silence > max(lookup.gaps.item(snapshot.step, _HALF), 1):
        usual = describe_duration(lookup.gaps.item(snapshot.step, _MOST))
        reasons.append(
            f"quiet for {describe_duration(silence)} after {step}; "
            f"9 in 10 cases move within {usual}"
        )
    if left > 0 and prediction.remaining_seconds.p50:
        usual = describe_duration(lookup.remaining.item(snapshot.step, _HALF))
        reasons.append(f"after {step}, half of the cases that go on need more than {usual}")
    count, key = max((count, key) for key, count, _ in TOTAL.iter_unpack(state.totals))
    if count >= _MANY_REPEATS and (name := vocabulary.names[vocabulary.place(key)]):
        reasons.append(f"{name} has happened {count} times")
    return reasons
