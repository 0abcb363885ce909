"""Trains a challenger, promotes it only if it is clearly better, and recalibrates."""

from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.card import Card, Comparison
from forecase.models.model import Model
from forecase.models.registry import Registry
from forecase.train.dataset.censoring import Censoring, unnamed_ends
from forecase.train.dataset.prefixes import Prefixes, case_keys, case_starts
from forecase.train.dataset.prepare import examples_for
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import errors_by_event, measure, score_measured
from forecase.train.fitting.trainer import ProgressCallback
from forecase.train.pipeline import train_model
from forecase.train.recalibration import recalibrate

MIN_NEW_CASES = 100
MAX_COMPARED_CASES = 3_000
MIN_RECENT_CASES = 150
# The gain must be this many standard errors: luck alone gives that one time in twenty.
CLEAR_GAIN = 1.645
MAX_TASK_LOSS = 1.1
# How much the share of cases that are over with no named end may exceed that left open in training.
MAX_UNNAMED_RISE = 0.1


class TooLittleDataError(Exception):
    """There is not enough that is new to train and judge a challenger. Its text says how much."""


class DataChangedError(ForecaseError):
    """The log's cases end in another way than the model's did, so no challenger can be judged."""


@dataclass
class Round:
    """What one round of retraining did."""

    challenger: Card | None = None
    why_no_challenger: str = ""
    is_promoted: bool = False
    recalibrated: Card | None = None  # it is then the current version


def run_round(
    events: Sequence[Event],
    registry: Registry,
    all_finished: bool = False,
    device: str = "auto",
    progress: ProgressCallback = lambda share: None,
) -> Round:
    """Challenge the current model, and then recalibrate whichever one is current."""
    done = Round()
    try:
        done.challenger = retrain(events, registry, all_finished, device, progress)
        done.is_promoted = registry.current() == done.challenger.version
    except TooLittleDataError as error:
        done.why_no_challenger = str(error)
    if not events:
        return done
    current = registry.load(device=device)
    examples = examples_for(current, events, all_finished)
    # With too few new cases to be sure of such a change, the round is not failed for it.
    with suppress(DataChangedError):
        _check_ends(
            examples.prefixes, examples.censoring, current, set(_new_cases(events, current))
        )
        if not current.card.recipe.paper and (model := recalibrate(current, examples)):
            registry.add(model)
            if registry.use(model.card.version, instead_of=current.card.version):
                done.recalibrated = model.card
    return done


def retrain(
    events: Sequence[Event],
    registry: Registry,
    all_finished: bool = False,
    device: str = "auto",
    progress: ProgressCallback = lambda share: None,
) -> Card:
    """Store the challenger whether or not it wins, and return its card."""
    current = registry.load(device=device)
    starts, new = case_starts(events), _new_cases(events, current)
    if len(new) < MIN_NEW_CASES:
        raise TooLittleDataError(
            f"{len(new)} cases are new to model {current.card.version}, and retraining needs "
            f"{MIN_NEW_CASES}."
        )
    # Every second one of the later half, so that the challenger learns from the latest cases too.
    compared = set(new[len(new) // 2 :: 2][-MAX_COMPARED_CASES:])
    recipe = msgspec.structs.replace(
        current.card.recipe, rules=current.rules, all_finished=all_finished
    )
    backtest = Backtest.of_log(events, current, recipe.rules, all_finished)
    _check_ends(backtest.prefixes, backtest.censoring, current, set(new))
    backtest = backtest.of_cases(compared)
    learnable = [event for event in events if event.case_id not in compared]
    if any(_repeats(card, current, learnable) for card in registry.cards()):
        raise TooLittleDataError("No event is new since the last challenger.")

    # If the process has changed, the old cases mislead. So the recent ones alone get a try as well.
    recent = set(list(starts)[-max(len(new), MIN_RECENT_CASES) :])
    logs = [learnable]
    if len(recent) < 0.8 * len(starts):
        logs.append([event for event in learnable if event.case_id in recent])
    challengers: list[tuple[Model, Comparison]] = []
    for log in logs:
        trained = train_model(
            log, recipe, device, lambda share: progress((len(challengers) + share) / len(logs))
        )
        challengers.append((trained.model, judge(trained.model, current, backtest)))
    model, comparison = min(challengers, key=lambda each: (not each[1].won, each[1].error_ratio))

    model = replace(model, known_cases=case_keys(learnable))
    model = model.amended(contest=comparison, events=len(learnable))
    registry.add(model)
    if comparison.won:
        registry.use(model.card.version, instead_of=current.card.version)
    return model.card


def _new_cases(events: Sequence[Event], model: Model) -> list[str]:
    starts = case_starts(events)
    return [case for case, known in zip(starts, model.knows(starts), strict=True) if not known]


def _check_ends(prefixes: Prefixes, censoring: Censoring, current: Model, new: Set[str]) -> None:
    """If cases no longer end as they did, the log's own truth would favour a model with no ends."""
    if censoring.ends_are_named != current.card.ends_are_named:
        now, then = ("now", "none") if censoring.ends_are_named else ("no longer", "it")
        raise DataChangedError(
            f"Cases {now} end with `end: true`, and model {current.card.version} was trained with "
            f"{then}. Check the events' source, or run forecase train."
        )
    if not current.card.ends_are_named:
        return
    # By their keys, since the model may not know the step that now ends them.
    quiet = unnamed_ends(prefixes, prefixes.step.view(np.int64), censoring.horizon)
    is_new = np.array([each in new for each in prefixes.case_ids])
    unnamed, named = int((quiet & is_new).sum()), int((prefixes.ended & is_new).sum())
    cases = current.card.cases
    was_open = sum(count for why, count in cases.items() if why.startswith("open"))
    before = was_open / sum(n for why, n in cases.items() if why.startswith(("open", "finished")))
    if unnamed > (before + MAX_UNNAMED_RISE) * (unnamed + named):
        ((activity, _),) = Counter(prefixes.states[quiet & is_new].text("activity")).most_common(1)
        raise DataChangedError(
            f"{unnamed} of the new cases went quiet for good with no named end, most of them after "
            f"{activity!r}. If that ends a case now, train again with it as an --end-activity."
        )


def _repeats(card: Card, current: Model, events: Sequence[Event]) -> bool:
    """Trying again on the same data would only give luck another chance."""
    same_weights = current.card.version, current.card.recalibrated_from
    has_challenged = card.contest is not None and card.contest.rival in same_weights
    return has_challenged and card.events == len(events)


def judge(challenger: Model, current: Model, backtest: Backtest) -> Comparison:
    """Compare next activity, next time, remaining time and outcomes, relative to current errors."""
    labelled = (backtest.run(model).at_events for model in (challenger, current))
    ours, theirs = (measure(rows).assign(case_id=rows["case_id"]) for rows in labelled)
    our_errors, their_errors = (
        errors_by_event(rows).groupby(rows["case_id"]).sum() for rows in (ours, theirs)
    )
    scale = their_errors.mean().clip(lower=1e-9)
    gains = ((their_errors - our_errors) / scale).mean(axis=1)
    ratios = our_errors.mean().clip(lower=1e-9) / scale
    is_clear = gains.mean() > CLEAR_GAIN * gains.std() / np.sqrt(len(gains))
    ends_alike = challenger.card.ends_are_named == current.card.ends_are_named
    return Comparison(
        rival=current.card.version,
        cases=len(gains),
        scores=score_measured(ours),
        rival_scores=score_measured(theirs),
        error_ratio=round(float(ratios.mean()), 4),
        won=bool(is_clear and ratios.max() <= MAX_TASK_LOSS and ends_alike),
    )
