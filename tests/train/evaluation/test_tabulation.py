from forecase.config.settings import Rules
from forecase.models.monitor.monitor import Monitor
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.evaluation.tabulation import tabulate
from forecase.train.evaluation.targets import score_targets
from tests.support.desk import desk_events


def test_the_checks_that_a_backtest_leaves_out_change_no_score(desk_model):
    events, monitor = desk_events(200, seed=6, finish=False), Monitor(desk_model, clock="events")
    backtest = Backtest.of_log(events, desk_model, Rules(), all_finished=False)
    messages = (each for batch in monitor.follow(events) for each in batch.predictions)
    whole = backtest.match(monitor, tabulate(messages, monitor.sla.names))
    thinned, lookup = backtest.run(desk_model, silences=True), backtest.run(desk_model, True)
    assert score_targets(monitor.sla, thinned, lookup) == score_targets(monitor.sla, whole, lookup)
    assert score(thinned.at_events) == score(whole.at_events)
    assert len(thinned.targets["default"]) < len(whole.targets["default"]) / 2
