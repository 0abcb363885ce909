"""Joins predictions with the ground truth: what came next, and each target's final result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from forecase.config.targets import DEFAULT_TARGET
from forecase.models.distribution import Integers
from forecase.models.sla.clock import NO_DEADLINE
from forecase.models.sla.status import OVERDUE, Readings
from forecase.models.sla.targets import Phase
from forecase.train.dataset.censoring import Censoring
from forecase.train.dataset.outcome_labels import label_outcomes
from forecase.train.dataset.prefixes import Prefixes
from forecase.train.evaluation.tabulation import END_NAME, risk_column

# `read_clocks`, given cases, a time, a later check's time and whether each is over.
ReadClocks = Callable[..., Readings]


@dataclass(frozen=True)
class Labelled:
    """One row a prediction. Durations are seconds, and `horizon` is how far the log reaches.

    Each target has a row wherever it was open, with its `risk`, `deadline`, `verdict` and `share`
    of the time used. Its case ended `late`, `on_time` or neither, and the risk can be scored
    where the row is `decided`. `at_events` has those columns for the target `default`.
    It also has the predicted `outcomes`, the true `outcome` or "" for none, and the seconds
    `until_outcome`: NaN where that was decided already, and infinite where it is not known.
    """

    at_events: pd.DataFrame
    targets: dict[str, pd.DataFrame]


def join_ground_truth(
    prefixes: Prefixes,
    censoring: Censoring,
    predicted: pd.DataFrame,
    names: ArrayLike,
    read_clocks: ReadClocks,
    targets: Sequence[str] = (DEFAULT_TARGET,),
    outcomes: Sequence[str] = (),
) -> Labelled:
    """`names` has the step's name for each prefix."""
    over = censoring.is_over
    named = np.array(names, dtype=object)
    everywhere = np.arange(len(prefixes)), np.zeros(len(prefixes)), over
    decision = label_outcomes(len(outcomes), prefixes, *everywhere, censoring.horizon)
    until_outcome = np.where(decision.observed, decision.seconds, np.inf)
    truth = pd.DataFrame(
        {
            "prefix": np.arange(len(prefixes)),
            "case_id": prefixes.case_ids,
            "position": prefixes.states.column("position").astype(np.int64),
            "start": prefixes.states.column("start"),
            "is_last": prefixes.is_last,
            "over": over,
            "horizon": prefixes.observed_until(censoring.horizon),
            "true_next": np.where(prefixes.is_last, END_NAME, np.roll(named, -1)),
            "next_time": np.where(prefixes.is_last & ~over, np.inf, prefixes.next_time),
            "ends_at": np.where(over, prefixes.run_ends, np.inf),
            "outcome": np.array([*outcomes, ""], dtype=object)[decision.cause],
            "until_outcome": np.where(decision.is_open, until_outcome, np.nan),
        }
    )[~prefixes.ended]
    snapshots = truth[["prefix", "case_id", "position"]].merge(
        predicted, on=["case_id", "position"]
    )
    snapshots = snapshots.sort_values(["prefix", "as_of"], kind="stable", ignore_index=True)
    results = _results(prefixes, censoring, snapshots, read_clocks, targets)

    is_event = snapshots["trigger"] == "event"
    rows = snapshots[is_event].join(
        truth.drop(columns=["prefix", "case_id", "position"]), on="prefix"
    )
    rows["horizon"] -= rows["as_of"]
    rows["true_gap"] = rows["next_time"] - rows["as_of"]
    rows["true_remaining"] = rows["ends_at"] - rows["as_of"]
    default = results[DEFAULT_TARGET][["risk", "deadline", "late", "decided"]][is_event]
    by_target = {name: each[each["is_open"]] for name, each in results.items()}
    return Labelled(rows.join(default), by_target)


def _results(
    prefixes: Prefixes,
    censoring: Censoring,
    snapshots: pd.DataFrame,
    read_clocks: ReadClocks,
    targets: Sequence[str],
) -> dict[str, pd.DataFrame]:
    prefix: Integers = snapshots["prefix"].to_numpy(np.int64)
    then = read_clocks(prefixes.states[prefix], as_of := snapshots["as_of"].to_numpy(float))
    last_rows, case = np.unique(prefix + prefixes.to_final[prefix], return_inverse=True)
    is_over = censoring.is_over[last_rows]
    horizon = prefixes.observed_until(censoring.horizon)
    last_seen = np.where(is_over, prefixes.time[last_rows], horizon[last_rows])
    final = read_clocks(prefixes.states[last_rows], last_seen, None, is_over)
    # One that is overdue as the log ends can no longer be met.
    is_late = final.applies & (final.verdict == OVERDUE)
    has_result = is_late | ~final.is_open
    is_met = final.applies & (final.phase == Phase.STOPPED) & ~final.is_late
    at_stake = then.is_open & ~then.is_late & (then.used < then.allowed)

    def of_target(index: int, name: str) -> pd.DataFrame:
        deadline = then.deadline[:, index]
        # Quick cases are decided sooner, so a deadline beyond the log leaves them out too.
        is_ahead = (as_of <= deadline) & (deadline <= horizon[prefix])
        return snapshots[["case_id", "trigger", "as_of"]].assign(
            risk=snapshots[risk_column(name)].astype(float),
            deadline=deadline,
            is_open=then.is_open[:, index],
            is_made_up=then.source[:, index] == NO_DEADLINE,
            verdict=then.verdict[:, index],
            share=then.used[:, index] / np.maximum(then.allowed[:, index], 1e-9),
            late=is_late[case, index],
            on_time=is_met[case, index],
            last_deadline=final.deadline[case, index],
            decided=(at_stake & has_result[case])[:, index] & is_ahead,
        )

    return {name: of_target(index, name) for index, name in enumerate(targets)}
