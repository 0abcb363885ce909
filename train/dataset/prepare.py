"""Prepares a log for training: which cases count, which are censored, and which are held out."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.case.hashing import step_key
from forecase.models.case.outcomes import Outcomes
from forecase.models.case.update import CaseUpdater
from forecase.models.distribution import Flags, Integers
from forecase.models.features.attributes import AttributeCode
from forecase.models.features.encoder import Encoder
from forecase.models.features.vocabulary import Vocabulary
from forecase.models.model import Model
from forecase.train.dataset.censoring import count_cases, end_of_log, infer_censoring
from forecase.train.dataset.clock_labels import ClockLabeller
from forecase.train.dataset.examples import Examples
from forecase.train.dataset.fit_encoder import learn_encoding
from forecase.train.dataset.prefixes import Prefixes, extract_prefixes
from forecase.train.dataset.screening import idle_attributes

MIN_CASES = 5
HELD_OUT_SHARE = 0.15
MAX_HELD_OUT_CASES = 5_000


@dataclass(frozen=True)
class PreparedLog:
    """A log's training examples, and what the model card says of the log."""

    examples: Examples
    log_ends: float
    cases: dict[str, int]  # how many were taken as finished, open or partial, by the reason
    idle_attributes: list[str]  # which are encoded as a constant


def prepare(events: Sequence[Event], recipe: Recipe, random: np.random.Generator) -> PreparedLog:
    updater = CaseUpdater(recipe.rules, recipe.attributes, recipe.outcomes)
    prefixes = extract_prefixes(events, updater)
    log_ends = end_of_log(np.array([event.time for event in events]))
    cases, follow_ups = len(np.unique(prefixes.case)), _find_follow_ups(events, prefixes)
    usable = prefixes.cases_within(log_ends)
    prefixes = prefixes.of_cases(usable)
    moving = np.unique(prefixes.case[~prefixes.is_last])
    if len(moving) < MIN_CASES:
        raise ForecaseError(
            f"Training needs at least {MIN_CASES} cases with two or more events, and the log has "
            f"{len(moving)}. Check --case and --end-activity, or export a longer period."
        )
    _check_outcomes(updater.outcomes, prefixes)
    held = _hold_out(cases, moving, random)

    horizon = np.inf if recipe.all_finished else log_ends
    training = prefixes.of_cases(~held)
    clocks = ClockLabeller.choose(updater.sla, training)
    encoding = learn_encoding(training, recipe.attributes, log_ends, clocks, updater.outcomes.names)
    encoder = Encoder(replace(encoding, follow_ups=follow_ups))
    vocabulary = encoder.vocabulary
    censoring = infer_censoring(prefixes, vocabulary.places(prefixes.step), recipe.rules, horizon)
    starts = _find_starts(prefixes, vocabulary)
    partial = _began_midway(prefixes, vocabulary, starts)

    counts = count_cases(prefixes, censoring)
    counts["first seen midway, so no durations were learned"] = int(
        partial[prefixes.is_first].sum()
    )
    counts["left out: dated far after all the others"] = int((~usable).sum())
    examples = Examples(prefixes, censoring, partial, encoder, held, clocks, starts)
    if idle := idle_attributes(examples.split()[0]):
        codes = [
            AttributeCode.learn(e.name, []) if e.name in idle else e for e in encoding.attributes
        ]
        examples = dataclasses.replace(
            examples, encoder=Encoder(replace(encoder.encoding, attributes=codes))
        )
    return PreparedLog(
        examples,
        log_ends,
        {reason: count for reason, count in counts.items() if count},
        idle,
    )


def examples_for(model: Model, events: Sequence[Event], all_finished: bool) -> Examples:
    """A log's examples as a trained model reads them. None of its cases is held out."""
    recipe, encoder = model.card.recipe, model.encoder
    updater = CaseUpdater(recipe.rules, recipe.attributes, recipe.outcomes)
    prefixes = extract_prefixes(events, updater)
    log_ends = end_of_log(np.array([event.time for event in events]))
    held = np.zeros(prefixes.case[-1] + 1, bool)
    prefixes = prefixes.of_cases(prefixes.cases_within(log_ends))
    steps, starts = encoder.vocabulary.places(prefixes.step), model.lookup.starts_cases > 0
    censoring = infer_censoring(prefixes, steps, recipe.rules, np.inf if all_finished else log_ends)
    partial = _began_midway(prefixes, encoder.vocabulary, starts)
    clocks = ClockLabeller.of_encoding(updater.sla, encoder.encoding)
    return Examples(prefixes, censoring, partial, encoder, held, clocks, starts)


def _began_midway(prefixes: Prefixes, vocabulary: Vocabulary, starts: Flags) -> Flags:
    return ~starts[vocabulary.places(prefixes.states.column("first_step"))]


def _check_outcomes(outcomes: Outcomes, prefixes: Prefixes) -> None:
    for place, name in enumerate(outcomes.names):
        if not (prefixes.outcome == place).any():
            raise ForecaseError(
                f"No case has the outcome {name!r}: its activity comes only after another "
                "outcome's, or after the case's end. Check --outcome and --end-activity."
            )


def _find_starts(prefixes: Prefixes, vocabulary: Vocabulary) -> Flags:
    """Steps that begin a fair share of the cases, or that mostly come first when they do occur."""
    steps = vocabulary.places(prefixes.step)
    starts = np.bincount(steps[prefixes.is_first], minlength=vocabulary.size)
    occurrences = np.bincount(steps, minlength=vocabulary.size)
    usual = (starts >= 0.02 * starts.sum()) | (starts > 0.25 * occurrences)
    # Where cases begin anywhere, nothing shows that one was first seen midway.
    return usual if usual.any() else np.ones_like(usual)


def _find_follow_ups(events: Sequence[Event], prefixes: Prefixes) -> list[int]:
    """Steps that come after a case's end more often than not."""
    in_all = Counter(step_key(event.activity, event.lifecycle) for event in events)
    before_the_end = Counter(prefixes.step.tolist())
    return [key for key, count in before_the_end.items() if 2 * count < in_all[key]]


def _hold_out(cases: int, moving: Integers, random: np.random.Generator) -> Flags:
    """Choose cases at random, with one that has a second event on either side."""
    held = random.random(cases) < min(HELD_OUT_SHARE, MAX_HELD_OUT_CASES / cases)
    held[random.choice(moving, 2, replace=False)] = True, False
    return held
