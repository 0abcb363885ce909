"""Fits SSMF's first level, and feeds the second with outputs for cases that the first never saw."""

from copy import deepcopy

import numpy as np
import torch
from sklearn.svm import SVR
from torch import Tensor, nn

from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.features.encoder import rank
from forecase.models.features.layout import CODES
from forecase.models.networks.ssmf import BRANCHES, DIMENSIONS, SUPPORTS, Branches, FirstLevel, Ssmf
from forecase.train.dataset.examples import Batch, Examples
from forecase.train.fitting.losses import SupervisedLoss
from forecase.train.fitting.ssmf_labels import BranchLabels, label_branches
from forecase.train.fitting.trainer import Loss

FOLDS = 3
# Each value of a clue starts with this many events, shared out like those of its step.
SMOOTHING = 10.0
# The kernel is exp(-KERNEL_WIDTH) between a typical case and the centre.
KERNEL_WIDTH = 0.25


def stack(ssmf: Ssmf, supervised: SupervisedLoss, examples: Examples) -> Loss:
    training, _ = examples.split()
    labels = label_branches(training)
    level = ssmf.first_level.cpu()
    level.followers.copy_(torch.from_numpy(labels.followers))
    _find_axes(level, labels)
    out_of_fold = [deepcopy(level) for _ in range(FOLDS)]
    edges = examples.encoder.remaining_edges
    _fit(level, labels, np.arange(len(labels.case)), edges)
    for fold, other in enumerate(out_of_fold):
        _fit(other, labels, np.flatnonzero(labels.case % FOLDS != fold), edges)
    for each in (level, *out_of_fold):
        each.to(supervised.device)

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        assert isinstance(network, Ssmf)
        if not network.training:
            return supervised(network, batch)
        folds = batch.case % FOLDS
        parts = [other(batch.features[folds == fold]) for fold, other in enumerate(out_of_fold)]
        order = folds.argsort(stable=True).argsort()
        branches = Branches(*(torch.cat(each)[order] for each in zip(*parts, strict=True)))
        return supervised.of_logits(network.second_level(branches, batch.features), batch, True)

    return loss


def _find_axes(level: FirstLevel, labels: BranchLabels) -> None:
    """Principal components of how cases differ from others at the same step."""
    numbers, step = labels.features[:, CODES:], torch.from_numpy(labels.step)
    level.centres.index_add_(0, step, numbers)
    level.centres /= step.bincount(minlength=len(level.centres)).clamp(min=1)[:, None]
    variances, axes = torch.linalg.eigh((numbers - level.centres[step]).T.cov(correction=0))
    spread = variances[-DIMENSIONS:].sum().clamp(min=1e-6)
    level.axes.copy_(axes[:, -DIMENSIONS:] * (KERNEL_WIDTH / spread).sqrt())


def _fit(level: FirstLevel, labels: BranchLabels, rows: Integers, edges: Floats) -> None:
    predictors = level.predictors(labels.features).numpy()
    points = level.points(labels.features).numpy()
    for step in np.unique(labels.step[rows]):
        own = rows[labels.step[rows] == step]
        values, reached = level.log_odds.shape[1], np.isfinite(labels.seconds[own])
        is_next = _naive_bayes(predictors[own], labels.is_next[own], values)
        # Only a case that has reached its end shows which branches it never takes.
        ended = reached[:, 0]
        is_reached = _naive_bayes(predictors[own[ended]], reached[ended], values)
        is_reached -= _naive_bayes(predictors[own[ended]], ~reached[ended], values)
        level.log_odds[step] = torch.from_numpy(np.hstack([is_next, is_reached]))

        supports = own[:SUPPORTS]  # the rows come in random order
        level.supports[step, : len(supports)] = torch.from_numpy(points[supports])
        for branch in np.flatnonzero(reached.any(0)):
            ranks = rank(labels.seconds[own, branch], edges)
            level.intercepts[step, branch] = np.median(ranks[reached[:, branch]])
            if len(known := np.flatnonzero(reached[:SUPPORTS, branch])):
                svr = SVR(C=0.3, epsilon=0.02, gamma=1).fit(points[own[known]], ranks[known])
                coefficients = torch.tensor(svr.dual_coef_[0], dtype=torch.float32)
                level.coefficients[step, known[svr.support_], branch] = coefficients
                level.intercepts[step, branch] = svr.intercept_[0]


def _naive_bayes(predictors: Integers, classes: Flags, values: int) -> Floats:
    """[values, BRANCHES] terms whose sum over a case's predictors is each class's log score.

    `classes` flags [rows, BRANCHES]. The first clue has one value, and its term is the prior.
    """
    counts = np.zeros((values, BRANCHES))
    np.add.at(counts, predictors, classes[:, None])
    seen = np.bincount(predictors.ravel(), minlength=values)[:, None]
    prior = (counts[0] + 0.01) / (seen[0] + 0.02)
    terms = np.log((counts + SMOOTHING * prior) / (seen + SMOOTHING) / prior)
    terms[0] = np.log(prior)
    return terms
