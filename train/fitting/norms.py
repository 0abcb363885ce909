"""Fits the norms: the medians of the training cases, with the open ones censored."""

from collections import Counter

import numpy as np
import pandas as pd

from forecase.models.distribution import Integers
from forecase.models.features.attributes import MAX_CATEGORIES, MIN_CATEGORY_CASES
from forecase.models.norms import Norms
from forecase.train.dataset.examples import Examples
from forecase.train.dataset.survival import Survival

# A median of fewer cases is not worth quoting.
MIN_CASES = 20


def count_norms(examples: Examples) -> Norms:
    whole = np.bincount(examples.prefixes.case, examples.partial, len(examples.held)) == 0
    examples = examples.of_cases(whole)
    prefixes, encoder, over = examples.prefixes, examples.encoder, examples.censoring.is_over
    states, steps = prefixes.states, encoder.vocabulary.places(prefixes.step)
    starts = states.column("start")
    ends = np.where(over, prefixes.run_ends, prefixes.observed_until(examples.censoring.horizon))
    final = prefixes.to_final == 0
    last_states = states[final]
    events = pd.DataFrame({"case": prefixes.case, "step": steps, "age": prefixes.time - starts})

    def by_step(values: pd.Series) -> pd.Series:
        medians = values.groupby("step").quantile(0.5, interpolation="higher")
        return medians.reindex(range(encoder.vocabulary.size), fill_value=0)

    def median_duration(rows: Integers) -> float | None:
        """None where too few cases, or fewer than half of them, have ended."""
        survival = Survival((ends - starts)[rows], over[rows])
        if len(rows) < MIN_CASES or survival.shares[-1] > 0.5:
            return None
        return float(survival.quantiles(np.array([0.5]))[0])

    def by_group(groups: np.ndarray, wanted: list) -> dict:  # type: ignore[type-arg]
        """Over the cases that were in a group at any time, each by its last row."""
        members = pd.DataFrame({"group": groups, "row": np.arange(len(steps)) + prefixes.to_final})
        members = members[members["group"].isin(wanted)].drop_duplicates()
        found = {key: median_duration(own.to_numpy()) for key, own in members.groupby("group").row}
        return {key: each for key, each in found.items() if each is not None}

    def values(name: str) -> np.ndarray:
        return np.array(states.attribute(name), object)

    codes, resources = encoder.encoding.attributes, encoder.encoding.resources
    sent = pd.Series(last_states.column("sent_deadline") - starts[final]).dropna()
    deciding = {each.rules.by for each in examples.clocks.sla.targets if each.rules.by}
    return Norms(
        ages=by_step(events.set_index("step")["age"]).tolist(),
        repeats=by_step(events.groupby(["case", "step"]).size()).tolist(),
        duration=median_duration(np.flatnonzero(final)) or 0.0,
        durations_by_value={e.name: by_group(values(e.name), e.categories) for e in codes},
        durations_by_resource=by_group(states.last_items("recent")["resource"], resources),
        numbers={each.name: each.edges[len(each.edges) // 2] for each in codes if each.edges},
        sent_allowance=float(sent.median()) if len(sent) else None,
        cases_by_value={
            name: {
                value: count
                for value, count in Counter(last_states.attribute(name)).most_common(MAX_CATEGORIES)
                if count >= MIN_CATEGORY_CASES
            }
            for name in sorted(deciding)
        },
    )
