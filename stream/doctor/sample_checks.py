"""The doctor's checks of whether the live messages, the rules and the model fit together."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator

from forecase.errors import ForecaseError
from forecase.events.spelling import describe_lookalikes
from forecase.events.synced import NOTICES
from forecase.models.case.hashing import step_key
from forecase.models.case.state import Case
from forecase.models.distribution import UNSEEN
from forecase.models.monitor.monitor import Monitor
from forecase.models.sla.clock import NO_DEADLINE
from forecase.stream.doctor.findings import Finding, Note, finding
from forecase.stream.doctor.rule_checks import with_guesses
from forecase.stream.doctor.sampling import Sample
from forecase.stream.kafka.zone_shift import ZoneShift
from forecase.times import WEEK

# Some bad messages and new activities are normal. More than this share is a setting gone wrong.
TOLERATED_SHARE = 0.05


def check_messages(sample: Sample) -> str:
    rejected = sample.rejections.total()
    counts = f"{len(sample.events)} events, {sample.skipped} skipped and {rejected} rejected"
    if rejected > TOLERATED_SHARE * (len(sample.events) + rejected):
        ((reason, _),) = sample.rejections.most_common(1)
        options = (
            "--schema-registry"
            if re.search("schema.registry", reason)
            else "--field, --only and --skip"
        )
        raise ForecaseError(f"{counts}, mostly as: {reason}. Check {options}.")
    if sample.skipped and not sample.events:
        raise ForecaseError(f"{counts}. Check --only and --skip.")
    if not sample.events:
        return Note("none yet. Run this again once some have come.")
    if doubt := describe_lookalikes({event.activity for event in sample.events}):
        return Note(f"{counts}. {doubt}")
    return f"{counts} among the newest"


def check_zone(sample: Sample) -> str:
    (shift := ZoneShift()).observe(sample.events, sample.received)
    if shift.hours > 0:
        raise ForecaseError(shift.problem)
    # Events that are behind may just be delayed.
    return Note(shift.problem) if shift.hours else "no shift by whole hours from Kafka's times"


def compare_with_model(sample: Sample, monitor: Monitor) -> Iterator[Finding]:
    cases: dict[str, Case] = {}
    monitor.advance(sample.events, cases, sample.received)
    yield finding("activities", lambda: _activities(sample, cases, monitor))
    yield finding("attributes", lambda: _attributes(cases.values(), monitor))
    yield finding("deadlines", lambda: _deadlines(cases.values(), monitor))
    yield finding("times", lambda: _times(sample, cases.values(), monitor))


def _activities(sample: Sample, cases: dict[str, Case], monitor: Monitor) -> str:
    """What follows a case's end is bookkeeping, which no model is trained on."""
    vocabulary = monitor.model.encoder.vocabulary
    steps = (each for each in sample.events if each.activity not in NOTICES)
    events = [e for e in steps if e.time < (cases[e.case_id].ended_at or math.inf)]
    unseen = Counter(
        vocabulary.name(event.activity, event.lifecycle)
        for event in events
        if vocabulary.place(step_key(event.activity, event.lifecycle)) == UNSEEN
    )
    share = unseen.total() / max(len(events), 1)
    if share > TOLERATED_SHARE:
        commonest = [name for name, _ in unseen.most_common(3)]
        examples = with_guesses(commonest, [name for name in vocabulary.names if name])
        raise ForecaseError(
            f"{share:.0%} of the events have a name that the model never saw, such as "
            f"{examples}. Train on an export that names activities as the topic does."
        )
    return f"the model knows {1 - share:.0%} of the events' names"


def _attributes(cases: Collection[Case], monitor: Monitor) -> str:
    sent = {name for case in cases for name in case.attributes}
    if missing := set(monitor.attributes) - sent:
        raise ForecaseError(
            f"No event carries {', '.join(sorted(missing))}. Send it in `attributes`, or say where "
            "it is with --field NAME=PATH."
        )
    return ", ".join(monitor.attributes) or "none are used"


def _deadlines(cases: Collection[Case], monitor: Monitor) -> str:
    agreed = sum(any(case.list("clocks")["source"] != NO_DEADLINE) for case in cases)
    seen = {
        name: {case.attributes.get(name, "") for case in cases} - {""}
        for name in monitor.sla.attributes
    }
    if doubts := [each for target in monitor.sla.targets for each in target.doubts(seen)]:
        return Note(" ".join(doubts))
    if not agreed:
        return Note("no case has one, so no alert would be raised. Set --deadline or --sla.")
    return f"{agreed} of {len(cases)} cases have one"


def _times(sample: Sample, cases: Collection[Case], monitor: Monitor) -> str:
    live = sum(case.live for case in cases)
    sent = zip(sample.events, sample.received, strict=True)
    if live or monitor.by_events or any(abs(e.time - at) <= WEEK for e, at in sent):
        return f"{live} of {len(cases)} cases would be watched"
    return Note(
        "no event is within a week of when it was sent, so no alert would be raised. Check "
        "--field timestamp=PATH, or pass --clock events for an old log."
    )
