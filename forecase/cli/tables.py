"""Predictions and scores as text tables, for a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from forecase.cli.console import printable, table
from forecase.config.targets import DEFAULT_TARGET
from forecase.events.messages import Alert, Prediction
from forecase.models.card import SCORE_TITLES, Card, Scores, show_score, shown_scores
from forecase.times import DAY, describe_duration

if TYPE_CHECKING:
    from forecase.train.evaluation.summary import Evaluation, Retraining
    from forecase.train.evaluation.targets import TargetScores
    from forecase.train.evaluation.thresholds import ThresholdScore


def cases_table(card: Card) -> str:
    return table([("cases taken as", ""), *card.cases.items()])


def importance_table(card: Card) -> str:
    rows = [(printable(name), f"+{rise:.1%}") for name, rise in card.importance.items() if rise]
    idle = ", ".join(name for name, rise in card.importance.items() if not rise)
    heading = "beside the last activity, it leans on", "error if shuffled"
    parts = table([heading, *rows]) if rows else "", idle and f"No clear use: {printable(idle)}."
    return "\n".join(filter(None, parts))


def score_table(heading: str, columns: Mapping[str, Scores], risk: bool = False) -> str:
    """The scores of the `risk`, or else all the others."""
    rows = [
        [SCORE_TITLES[name], *(show_score(name, each.get(name)) for each in columns.values())]
        for name in shown_scores(next(iter(columns.values())), risk)
    ]
    return table([[heading, *columns], *rows])


def target_tables(targets: Mapping[str, "TargetScores"]) -> str:
    """Each target's risk and warnings, beside the rule that goes by the share of the time used."""

    def warning(by: str, each: "ThresholdScore") -> list[str]:
        days = each.median_warning_days
        return [
            by,
            f"{each.caught} of {each.late_cases}",
            describe_duration(days * DAY) if days and days > 0 else "-",
            f"{each.false_alarms} of {each.cases_on_time}",
        ]

    parts = []
    for name, each in targets.items():
        columns = {"model": each.scores, "lookup": each.lookup_scores}
        columns["time used"] = each.time_used_scores
        rows = [
            *(
                warning(f"risk {w.threshold:g}{' (in use)' * (w.threshold == each.threshold)}", w)
                for w in each.warnings
            ),
            *(warning(f"{w.threshold:.0%} of the time used", w) for w in each.time_used_warnings),
        ]
        parts += [
            score_table(f"target {name}", columns, risk=True),
            table([["warned at", "late cases caught", "median warning", "false alarms"], *rows]),
            *filter(None, [each.caveat]),
        ]
    return "\n\n".join(parts)


def retraining_tables(evaluation: "Evaluation", retraining: "Retraining") -> str:
    rounds = table([("round", "result"), *retraining.rounds.items()], left=2)
    parts = [rounds]
    for name, each in evaluation.targets.items():
        alone = retraining.left_alone_targets[name]
        columns = {"retrained": each.scores, "left alone": alone.scores}
        parts.append(score_table(f"target {name}", columns, risk=True))
        parts.append(
            f"{each.breaches} cases missed it. At their opening, {each.expected_breaches:.0f} were "
            f"expected to with retraining, and {alone.expected_breaches:.0f} without."
        )
    return "\n\n".join(parts)


def prediction_line(prediction: Prediction) -> str:
    head = f"{prediction.as_of:%Y-%m-%d %H:%M}  {prediction.case_id:<8}"
    if isinstance(prediction, Alert):
        target = "" if prediction.target == DEFAULT_TARGET else f"{prediction.target}: "
        return printable(f"{head} {prediction.kind:<9} {target}{'. '.join(prediction.reasons)}")
    if prediction.trigger == "closed":
        how = " (gone)" if prediction.gone else " (inferred)" * prediction.inferred
        return printable(f"{head} closed{how}")
    likeliest = prediction.next_activities[0]
    what = prediction.activity if prediction.trigger == "event" else "(silence)"
    then = f"{likeliest.activity or '(end)'} {likeliest.probability:.0%}"
    left = describe_duration(prediction.remaining_seconds.p50)
    risks = [
        f"{name} {each.risk:.0%}" if each.status in ("fine", "at_risk") else f"{name} {each.status}"
        for name, each in prediction.targets.items()
    ]
    is_made_up = prediction.deadline_source == "typical"
    if not (risks and is_made_up):
        note = " (made-up deadline)" if is_made_up else " (paused)" * prediction.paused
        risks.insert(0, f"risk {prediction.deadline_risk:4.0%}{note}")
    return printable(f"{head} {what:<18} next {then:<22} ends in {left:<11} {', '.join(risks)}")
