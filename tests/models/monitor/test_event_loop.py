from msgspec.structs import replace

from forecase.models.case.table import CaseRecords
from forecase.models.monitor import event_loop
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.results import restore_alerts
from forecase.models.networks.inference import Inference
from tests.support.desk import desk_events

EVENTS = desk_events(30, seed=4, finish=False)


def test_running_out_of_room_for_snapshots_changes_nothing(desk_model, monkeypatch):
    def run():
        monitor = Monitor(desk_model, clock="events")
        result = monitor.advance(EVENTS, cases := {}, now=EVENTS[-1].time + 1e6)
        return len(result.parts), (result.predictions, result.alerts, cases)

    parts, whole = run()
    monkeypatch.setattr(event_loop, "MAX_SNAPSHOTS", 7)
    more_parts, in_pieces = run()
    assert (parts, in_pieces) == (1, whole)
    assert more_parts > 50


def test_a_rebuild_runs_the_model_once_an_open_case(desk_model, monkeypatch):
    monitor, received = Monitor(desk_model), [each.time for each in EVENTS]
    monitor.advance(EVENTS, served := {}, received)
    rows, run = [], Inference.run
    monkeypatch.setattr(Inference, "run", lambda s, given: rows.append(len(given)) or run(s, given))

    monitor.restore(EVENTS, rebuilt := {}, received)
    assert rows == []
    batch = CaseRecords(rebuilt.values())
    for case, record, original in zip(batch.cases, batch.records, served.values(), strict=True):
        standings = original.list("standings").tolist()
        levels = {key: alerted for key, _, _, alerted, _, _ in standings}
        restore_alerts(case, record, levels, {e[0]: round(e[5]) for e in standings if e[5] == e[5]})
    batch.save()
    monitor.rescore(still_open := {key: e for key, e in rebuilt.items() if e.due is not None})
    assert rows == [len(still_open)]
    for case_id, case in served.items():
        own = rebuilt[case_id]
        assert (own.due, own.risk, own.status) == (case.due, case.risk, case.status)
        assert own.results == tuple(replace(each, risks=b"") for each in case.results)
