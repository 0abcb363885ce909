"""The training pipeline: from a log's events to a calibrated and scored model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import torch

from forecase.events.event import Event, to_datetime
from forecase.events.pseudonyms import key_id_among
from forecase.models.card import Card, Recipe, new_version
from forecase.models.features.layout import Sizes
from forecase.models.model import Model
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.inference import pick_device
from forecase.models.networks.spec import TASKS, EnsembleSpec
from forecase.train.dataset.censoring import count_ends
from forecase.train.dataset.examples import Examples
from forecase.train.dataset.leakage import find_leaks, leak_warning
from forecase.train.dataset.prefixes import case_keys
from forecase.train.dataset.prepare import PreparedLog, prepare
from forecase.train.dataset.recency import Recency
from forecase.train.dataset.survival import Survival
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.evaluation.targets import TargetScores, score_targets
from forecase.train.fitting.baseline import count_lookup
from forecase.train.fitting.calibration import calibrate
from forecase.train.fitting.importance import measure_importance
from forecase.train.fitting.norms import count_norms
from forecase.train.fitting.objectives import make_trainers
from forecase.train.fitting.pretrained import build_on_pretrained
from forecase.train.fitting.trainer import ProgressCallback
from forecase.train.presets import Design, TrainingConfig, choose_design

logger = logging.getLogger(__name__)

# The rest of the progress bar is for calibration and scoring.
FITTING_SHARE = 0.85
TYPICAL_SHARE = 0.75


@dataclass(frozen=True)
class TrainingResult:
    """A trained model, with its scores for each target."""

    model: Model
    targets: dict[str, TargetScores]  # on the held-out cases


def train_model(
    events: Sequence[Event],
    recipe: Recipe,
    device: str = "auto",
    progress: ProgressCallback = lambda share: None,
    config: TrainingConfig | None = None,
    design: Design | None = None,
) -> TrainingResult:
    """Events come in time order. On one machine, the same seed gives the same model.

    A `design` replaces the one that the recipe names, and a `config` replaces the design's.
    """
    design = [(part, config or own) for part, own in design or choose_design(recipe)]
    key_id = key_id_among([] if recipe.rules.no_resources else [each.resource for each in events])
    random = np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    prepared = prepare(events, recipe, random)
    examples, (training, held_out) = prepared.examples, prepared.examples.split()
    leaks = find_leaks(examples)
    for leak in leaks.items():
        logger.warning(leak_warning(*leak))
    for name in prepared.idle_attributes:
        logger.info(
            "--attribute %r tells nothing of later cases, so the model does not read it.", name
        )
    design = _with_other_tasks(design, examples.encoder.sizes)
    sizes, architecture = examples.encoder.sizes, EnsembleSpec(tuple(part for part, _ in design))
    if recipe.pretrained:
        networks = build_on_pretrained(sizes, architecture, recipe.pretrained)
    else:
        networks = Ensemble(sizes, architecture)
    networks.to(pick_device(device)).eval()

    trainers = list(make_trainers(networks, design, examples, recipe, random))

    def report(done: int, share: float) -> None:
        progress(FITTING_SHARE * (done + share) / len(trainers))

    for done, trainer in enumerate(trainers):
        trainer.fit(partial(report, done))

    card, lookup = _describe(prepared, recipe, len(events)), count_lookup(training)
    model = Model(
        card, examples.encoder, networks, lookup, case_keys(events), count_norms(training)
    )
    if not recipe.paper:
        drawn, recency = held_out.draw(random), Recency.of(examples)
        calibration, _ = calibrate(model, held_out, drawn, random, recency)
        model = model.amended(calibration=calibration)
    backtest = Backtest(events, examples.prefixes, examples.censoring, recipe.rules)
    backtest = backtest.of_cases(set(held_out.prefixes.case_ids))
    predicted = backtest.run(model, silences=True)
    baseline = backtest.run(model, baseline=True)

    progress(1.0)
    targets = score_targets(examples.clocks.sla, predicted, baseline)
    model = model.amended(
        scores=score(predicted.at_events),
        lookup_scores=score(baseline.at_events),
        leaks=leaks,
        importance=measure_importance(model, held_out, random),
        pseudonym_key_id=key_id,
        target_scores={name: each.scores for name, each in targets.items()},
    )
    return TrainingResult(model, targets)


def _with_other_tasks(design: Design, sizes: Sizes) -> Design:
    """Every network that scores next steps also predicts each SLA clock, and the outcome."""
    tasks = {task: 1.0 for task in sizes.outputs if task not in TASKS}
    return [
        (replace(spec, weights=spec.weights | tasks) if "step" in spec.weights else spec, config)
        for spec, config in design
    ]


def _describe(prepared: PreparedLog, recipe: Recipe, events: int) -> Card:
    return Card(
        version=new_version(),
        trained_at=datetime.now(UTC),
        recipe=recipe,
        cases=prepared.cases,
        events=events,
        log_ends=to_datetime(prepared.log_ends),
        ends_are_named=prepared.examples.censoring.ends_are_named,
        ends=count_ends(prepared.examples.prefixes, prepared.examples.censoring),
        typical_duration=_typical_duration(prepared.examples),
    )


def _typical_duration(examples: Examples) -> float:
    """The time that `TYPICAL_SHARE` of the cases kept, counting the open ones."""
    prefixes, censoring = examples.prefixes, examples.censoring
    rows = prefixes.is_first & ~examples.partial
    ends = np.where(
        censoring.is_over, prefixes.run_ends, prefixes.observed_until(censoring.horizon)
    )
    durations = Survival((ends - prefixes.time)[rows], censoring.is_over[rows])
    return float(durations.quantiles(np.array([TYPICAL_SHARE]))[0])
