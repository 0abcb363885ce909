"""Recalibration: a model's weights with a calibration that follows the recent cases."""

import numpy as np
from msgspec.structs import replace

from forecase.models.card import new_version
from forecase.models.model import Model
from forecase.times import WEEK
from forecase.train.dataset.examples import Examples
from forecase.train.fitting.calibration import calibrate

# The recent period holds at least so many cases, and is at least so long.
RECENT_CASES = 200
RECENT_SECONDS = 4 * WEEK
RECENT_DURATIONS = 2  # typical ones, so that most of its cases have ended
# The Kolmogorov-Smirnov distance, times the root of the cases, that luck passes one time in twenty.
CLEAR_SHIFT = 1.36


def recalibrate(model: Model, examples: Examples) -> Model | None:
    """A new version, if recent cases are clearly quicker or slower than the model says."""
    prefixes, card, random = examples.prefixes, model.card, np.random.default_rng(0)
    starts = prefixes.time[prefixes.is_first]
    is_known = np.array(
        model.knows(dict(zip(prefixes.case_ids[prefixes.is_first], starts, strict=True)))
    )
    is_known = is_known[np.cumsum(prefixes.is_first) - 1]
    span = max(RECENT_SECONDS, RECENT_DURATIONS * card.typical_duration)
    since = min(np.sort(starts)[-RECENT_CASES:][0], prefixes.time.max() - span)

    # After a long silence a forecast is wide, and would hide much of a shift.
    drawn = examples.draw(random, silences=False)
    moments = prefixes.time[drawn.rows]
    is_unlearned = ~is_known[drawn.rows] | (moments > card.log_ends.timestamp())
    calibration, shift = calibrate(
        model, examples, drawn.pick(is_unlearned & (moments >= since)), random
    )
    if shift < CLEAR_SHIFT:
        return None
    # An outcome is not a duration, and is left to the challengers.
    calibration = replace(calibration, lookup_weight=card.calibration.lookup_weight)
    return model.amended(
        version=new_version(), calibration=calibration, recalibrated_from=card.version, contest=None
    )
