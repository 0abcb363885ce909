"""Which steps can still follow each step, and when they did, for SSMF's first level."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecase.models.distribution import END, Flags, Floats, Integers
from forecase.models.networks.ssmf import BRANCHES, NO_BRANCH
from forecase.train.dataset.examples import Examples

MAX_EVENTS = 100_000


class BranchLabels(NamedTuple):
    """`followers` is [steps, BRANCHES]. The others have a row for each of a sample of events."""

    followers: Integers
    case: Integers
    step: Integers
    features: Tensor
    is_next: Flags  # [events, BRANCHES]
    seconds: Floats  # [events, BRANCHES] until the branch was reached, or infinity


def label_branches(examples: Examples) -> BranchLabels:
    """An open case shows the branches that it has reached so far."""
    prefixes, encoder = examples.prefixes, examples.encoder
    steps = encoder.vocabulary.places(prefixes.step)
    following = np.where(prefixes.is_last, END, encoder.vocabulary.places(prefixes.next_step))
    over = examples.censoring.is_over
    rows = np.flatnonzero(over | ~prefixes.is_last)
    rows = rows[torch.randperm(len(rows)).numpy()[:MAX_EVENTS]]
    last_rows = prefixes.last_rows[rows]

    def seconds_until(step: int) -> Floats:
        if step == END:
            return np.where(over, prefixes.run_ends - prefixes.time, np.inf)[rows]
        occurrences = np.append(np.flatnonzero(steps == step), len(steps))
        found = occurrences[np.searchsorted(occurrences, rows, side="right")]
        later = prefixes.time[np.minimum(found, last_rows)] - prefixes.time[rows]
        return np.where(found <= last_rows, later, np.inf)

    size, current = encoder.vocabulary.size, steps[rows]
    direct = np.zeros((size, size))
    np.add.at(direct, (current, following[rows]), 1)
    eventual = np.stack(
        [np.bincount(current, np.isfinite(seconds_until(step)), size) for step in range(size)], 1
    )
    followers = _choose_followers(direct, eventual)
    branches = followers[current]
    seconds = np.full(branches.shape, np.inf)
    for step in np.unique(branches[branches != NO_BRANCH]):
        seconds = np.where(branches == step, seconds_until(step)[:, None], seconds)
    features = encoder.encode(prefixes.states[rows], np.zeros(len(rows)))
    is_next = branches == following[rows, None]
    return BranchLabels(
        followers, prefixes.case[rows], current, torch.from_numpy(features), is_next, seconds
    )


def _choose_followers(direct: Floats, eventual: Integers) -> Integers:
    """The end, then the steps that follow most often, with those that follow directly last."""
    closeness = direct + eventual / (eventual.max() + 1)
    closeness[:, END] = 0
    closeness = np.pad(closeness, ((0, 0), (0, BRANCHES)))  # for a log with few steps
    nearest = closeness.argsort(axis=1, kind="stable")[:, 1 - BRANCHES :]
    nearest[np.take_along_axis(closeness, nearest, axis=1) == 0] = NO_BRANCH
    return np.insert(nearest, 0, END, axis=1)
