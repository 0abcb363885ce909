"""A table of what followed each step: the baseline, and the measure of how odd a silence is."""

from dataclasses import dataclass

import numpy as np

from forecase.models.distribution import END, Durations, Floats, Forecast, Integers

LOOKUP_LEVELS = np.array([*np.linspace(0, 0.95, 20), 0.98, 0.99, 0.995, 0.999, 1])

# After a step that ends fewer cases than this, a silent case is stalled and not over.
RARELY_ENDS = 0.02


@dataclass(frozen=True)
class Lookup:
    """A row for each of the model's steps. The row for unseen steps pools all the others."""

    next_steps: Floats  # [steps, steps] shares
    gaps: Floats  # [steps, LEVELS] seconds, where the case went on
    remaining: Floats  # likewise
    starts_cases: Floats  # [steps] 1 where a case may begin with the step, else 0

    def forecast(self, steps: Integers) -> Forecast:
        return Forecast(
            self.next_steps[steps],
            Durations(self.gaps[steps], LOOKUP_LEVELS),
            Durations(self.remaining[steps], LOOKUP_LEVELS),
        )

    def first_reached(self, groups: Integers, count: int) -> Floats:
        """[steps, count]: from each step on, the chance that each group is the first reached.

        `groups` has one for each step, or a negative number. What is left over is the case's end.
        """
        reached = (groups[:, None] == np.arange(count)).astype(float)
        onward = self.next_steps * (groups < 0)[:, None]
        onward[END] = 0
        # The slight loss keeps a loop that never ends from making this singular.
        return np.linalg.solve(np.eye(len(groups)) - onward * (1 - 1e-9), reached)

    def silence_that_ends(self, confidence: float) -> Floats:
        """For each step, the silence after which a case is over with this confidence."""
        ends = self.next_steps[:, END]
        still_to_move = ends * (1 - confidence) / np.maximum(confidence * (1 - ends), 1e-12)
        silence = Durations(self.gaps, LOOKUP_LEVELS).quantiles(1 - still_to_move[:, None])[:, 0]
        return np.select([ends < RARELY_ENDS, still_to_move >= 1], [np.inf, 0.0], silence)
