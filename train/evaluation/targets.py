"""Each SLA target's scores, beside the lookup table and the rule "share of the time used"."""

import msgspec

from forecase.config.targets import DEFAULT_TARGET
from forecase.models.card import Scores
from forecase.models.sla.targets import Sla
from forecase.train.evaluation.ground_truth import Labelled
from forecase.train.evaluation.metrics import score_risk
from forecase.train.evaluation.thresholds import (
    THRESHOLDS,
    TIME_USED_SHARES,
    ThresholdScore,
    score_thresholds,
)


class TargetScores(msgspec.Struct, frozen=True):
    """Scores are of the risk at events, and warnings come from silence checks too."""

    threshold: float  # the one in use
    made_up_share: float  # of the cases, whose deadline is only a typical duration
    scores: Scores
    lookup_scores: Scores
    time_used_scores: Scores  # it ranks cases, but is no probability, so it has only an AUC
    warnings: list[ThresholdScore]
    time_used_warnings: list[ThresholdScore]
    # Of the cases whose first risk can be scored: the sum of those risks, and how many missed.
    expected_breaches: float
    breaches: int

    @property
    def caveat(self) -> str:
        if not self.made_up_share:
            return ""
        some = "every case" if self.made_up_share == 1 else f"{self.made_up_share:.1%} of the cases"
        return (
            f"The deadline of {some} is made up: it is the duration that three in four training "
            "cases kept, and raises no alerts. Give the real one with --deadline."
        )


def score_targets(sla: Sla, model: Labelled, lookup: Labelled) -> dict[str, TargetScores]:
    """Beside named targets, a `default` whose deadlines are all made up is left out."""
    found = {}
    for target in sla.targets:
        snapshots, threshold = model.targets[target.name], target.rules.threshold
        events = snapshots[snapshots["trigger"] == "event"]
        made_up = snapshots.groupby("case_id")["is_made_up"].last()
        if target.name == DEFAULT_TARGET and made_up.all() and len(sla.targets) > 1:
            continue
        if not made_up.all():  # they raise no alerts, so they must not dilute those that do
            snapshots = snapshots[~snapshots["is_made_up"]]
        first = events.drop_duplicates("case_id").query("decided")
        found[target.name] = TargetScores(
            threshold,
            round(float(made_up.mean()), 4) if len(made_up) else 0.0,
            score_risk(events),
            score_risk(lookup.targets[target.name]),
            {"risk_auc": score_risk(events.assign(risk=events["share"]))["risk_auc"]},
            score_thresholds(snapshots, sorted({*THRESHOLDS, threshold})),
            score_thresholds(snapshots, TIME_USED_SHARES, by="share"),
            round(float(first["risk"].sum()), 1),
            int(first["late"].sum()),
        )
    return found
