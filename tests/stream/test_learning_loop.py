from statistics import mean

from tests.support.drift import WEEKS_BEFORE, run_drift


def test_a_challenger_takes_over_when_the_process_changes(deployment):
    course = run_drift(deployment)
    assert "Promoted" in course.retraining
    first, challenger = ([error for _, error in each] for each in course.errors.values())
    usual, changed, relearned = mean(first[:WEEKS_BEFORE]), mean(first[-3:]), mean(challenger[-3:])
    assert changed > 2 * usual
    assert relearned < 0.9 * changed
    assert len(deployment.expect(course.events, trigger="event")) == course.events
