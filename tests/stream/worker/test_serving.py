"""The main job, through the real commands: events in, predictions out."""

import csv
import json
from base64 import b64decode

from msgspec.structs import replace

from forecase.events.event import MAX_MESSAGE_BYTES, encode_event, to_datetime
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.times import DAY
from tests.support.audit import Audit, Findings
from tests.support.deployment import forecase, wait_until

JUNK = {
    b"\xff\xfe": "malformed",
    b"": "truncated",
    b'{"case_id": "T-1", "activity": "Open"}': "timestamp",
    b'{"case_id": "T-1", "activity": "Open", "timestamp": "soon"}': "timestamp",
    b"[" * 5_000: "nested",
    b" " * (MAX_MESSAGE_BYTES + 1): "larger than",
}


def test_replay_serve_and_tail_give_what_predict_gives(deployment, registry, tmp_path):
    odd_ids = {"T-1000001": "NA", "T-1000002": "007", "T-1000003": "1e3"}
    with (log := tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("case_id", "activity", "timestamp", "resource", "priority")]
            + [
                (
                    odd_ids.get(each.case_id, each.case_id),
                    *(each.activity, to_datetime(each.time).isoformat(), each.resource),
                    each.attributes["priority"],
                )
                for each in simulate(100, seed=1)
            ]
        )
    deployment.serve(wait=False)
    assert forecase("replay", log, *deployment.flags).returncode == 0
    expected = forecase("predict", log, "--registry", registry.folder).stdout.splitlines()
    tail = deployment.start("tail", "--json", *deployment.flags)
    wait_until(lambda: tail.output.count("\n") >= len(expected))
    assert sorted(tail.output.splitlines()) == sorted(expected)
    assert {json.loads(each)["case_id"] for each in expected} > set(odd_ids.values())


def test_junk_repeats_and_a_stray_future_time_spoil_nothing(deployment, model, events):
    named = [replace(each, event_id=str(at)) for at, each in enumerate(events[:600])]
    stray = replace(named[0], case_id="stray", time=named[0].time + 900 * 365 * DAY)
    worker = deployment.serve(wait=False)
    for at, junk in enumerate(JUNK):
        some = named[at * 100 : (at + 1) * 100]
        deployment.send([*some, junk, some[-1], None], partition=1)
    deployment.send([stray])

    assert Audit(model, [stray, *named]).findings(deployment) == Findings()
    rejections = sorted(deployment.expect(len(JUNK), "rejected"), key=lambda each: each["offset"])
    for at, (rejection, (junk, why)) in enumerate(zip(rejections, JUNK.items(), strict=True)):
        assert b64decode(rejection["value_base64"]) == junk
        assert (rejection["partition"], rejection["offset"]) == (1, at * 103 + 100)
        assert why in rejection["reason"]
    wait_until(lambda: worker.metric("forecase_events_total") == len(named) + 1)
    for name in ("rejections", "repeated_events", "skipped_messages"):
        wait_until(lambda name=name: worker.metric(f"forecase_{name}_total") == len(JUNK))


def test_a_worker_follows_the_registry_and_cases_keep_their_prefixes(
    deployment, registry, model, events
):
    newer, damaged = model.amended(version="newer"), model.amended(version="damaged")
    registry.add(newer)
    registry.add(damaged)
    worker, cases, expected = deployment.serve(), {}, []

    def expect_answers_from(serving, some):
        wait_until(lambda: worker.metric("forecase_model_info", version=serving.card.version))
        deployment.send(some)
        expected.extend(Monitor(serving).advance(some, cases).predictions)
        answers = {each["id"]: each for each in deployment.expect(len(expected))}
        assert {key: (each["model"], each["deadline_risk"]) for key, each in answers.items()} == {
            each.id: (each.model, each.deadline_risk) for each in expected
        }

    expect_answers_from(model, events[:200])
    assert forecase("models", "use", "newer", "--registry", registry.folder).returncode == 0
    expect_answers_from(newer, events[200:400])
    wait_until(
        lambda: worker.metric("forecase_scored_predictions_total", model=model.card.version) > 200
    )

    (registry.folder / "versions/damaged/weights.safetensors").write_bytes(b"cut short")
    pointer = registry.folder / "current.json"
    pointer.write_text(pointer.read_text().replace('"newer"', '"damaged"'))
    wait_until(lambda: worker.metric("forecase_model_refused"))
    expect_answers_from(newer, events[400:600])
    assert worker.is_healthy

    registry.use(model.card.version)
    expect_answers_from(model, events[600:800])
    assert not worker.metric("forecase_model_refused")


def test_endless_new_names_cost_bounded_labels_and_state(deployment, events):
    worker = deployment.serve("--clock", "events")
    deployment.send(
        encode_event(
            replace(
                events[0],
                case_id=f"case {at}" if at % 10 == 0 else "long",
                activity=f"step {at}",
                attributes={"team": f"team {at}"},
            )
        )
        for at in range(12_000)
    )
    wait_until(lambda: worker.metric("forecase_unseen_activities_total") == 12_000)
    assert worker.metric("forecase_cases_open") == 1_201
    assert len(worker.samples("forecase_cases_open")) <= 51
    assert deployment.redis.hlen(f"{deployment.process}:names") == 10_000
    assert deployment.redis.strlen(f"{deployment.process}:case:long") < 1_500
