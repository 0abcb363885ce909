"""Audits alerts and gauges against a count, with no product code, of the fast desk's targets."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass

WAIT = "Wait for customer"
# Which of a case's targets needs attention most. Whether one is at risk is the model's opinion.
URGENCY = ["overdue", "running", "paused"]
CASE_GAUGES = {f"forecase_cases_{each}": each for each in ("open", "overdue", "paused")}
GAUGES = (*CASE_GAUGES, "forecase_targets_open", "forecase_cases_unwatched")


@dataclass
class AlertFindings:
    late_targets_without_missed: int = 0
    late_targets_missed_twice: int = 0
    other_targets_missed: int = 0
    alert_ids_with_two_contents: int = 0
    wrong_gauges: int = 0


def statuses(events, now):
    """Each started target's status, from one case's events in any order."""
    events = sorted(events, key=lambda each: each.time)
    names, times = [e.activity for e in events], [*(e.time for e in events), now]

    def status(start, stops, allowed, pause=None):
        stop = next((at for at in range(start, len(names)) if names[at] in stops), len(names))
        used = sum(times[at + 1] - times[at] for at in range(start, stop) if names[at] != pause)
        if stop < len(names):
            return "missed" if used > allowed else "met"
        return "overdue" if used > allowed else "paused" if names[-1] == pause else "running"

    if not events:
        return {}
    # The deadlines that the desk sends lie beyond any run's end.
    has_deadline, about = any(each.deadline for each in events), events[0].attributes
    found = {
        "default": status(0, {"Close"}, math.inf if has_deadline else 90, WAIT),
        "response": status(0, {"Investigate", "Resolve", "Close"}, 25),
    }
    if "Triage" in names and about["team"] != "Accounts":
        allowed = 30 if about["priority"] == "high" else 60
        found["fix"] = status(names.index("Triage"), {"Resolve", "Close"}, allowed, WAIT)
    return found


def late_targets(events, now):
    return {name for name, each in statuses(events, now).items() if each in ("overdue", "missed")}


class AlertAudit:
    """`cases` has each live case's events. The `old` events must raise no alert."""

    def __init__(self, cases, now, old=()):
        self.late = {(key, name) for key, own in cases.items() for name in late_targets(own, now)}
        self.targets, self.gauges = 0, Counter()
        for own in cases.values():
            team, found = own[0].attributes["team"], statuses(own, now)
            self.targets += len(found)
            if still_open := {name: each for name, each in found.items() if each in URGENCY}:
                worst = min(still_open.values(), key=URGENCY.index)
                self.gauges.update([("open", team)] + [(worst, team)] * (worst != "running"))
                self.gauges.update((name, each, team) for name, each in still_open.items())
        unended = {each.case_id for each in old} - {each.case_id for each in old if each.end}
        self.gauges["unwatched",] = len(unended)

    def compare(self, values, samples):
        """With every value of the alerts topic, and the gauges' samples."""
        contents, missed = defaultdict(set), defaultdict(set)
        for value in values:
            alert = json.loads(value)
            contents[alert["id"]].add(value)
            if alert["kind"] == "missed":
                missed[alert["case_id"], alert["target"]].add(alert["id"])
        shown = Counter()
        for sample in samples:
            shown[series(sample.name, sample.labels)] += sample.value
        del shown[None]
        # What is wrong, for whoever has to find out why.
        self.details = {
            "late_targets_without_missed": sorted(self.late - missed.keys()),
            "late_targets_missed_twice": [
                key for key, ids in missed.items() if key in self.late and len(ids) > 1
            ],
            "other_targets_missed": sorted(missed.keys() - self.late),
            "alert_ids_with_two_contents": [key for key, got in contents.items() if len(got) > 1],
            "wrong_gauges": [
                (key, shown[key], self.gauges[key])
                for key in {*shown, *self.gauges}
                if shown[key] != self.gauges[key]
            ],
        }
        return AlertFindings(**{name: len(each) for name, each in self.details.items()})


def series(name, labels):
    if name == "forecase_targets_open":
        status = "running" if labels["status"] in ("fine", "at_risk") else labels["status"]
        return labels["target"], status, labels["label"]
    if name in CASE_GAUGES:
        return CASE_GAUGES[name], labels["team"]
    return ("unwatched",) if name == "forecase_cases_unwatched" else None
