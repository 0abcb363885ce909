"""Workers that die, freeze, hang or fail, on Apache Kafka and Redis."""

import signal

from forecase.stream.state.redis import RedisStore
from tests.support.audit import Audit, Findings
from tests.support.deployment import wait_until
from tests.support.faulty_worker import STEPS, program


def test_kill_at_each_step_of_the_commit_loses_nothing(deployment, model, events, audit):
    share = len(events) // len(STEPS) + 1
    for number, step in enumerate(STEPS):
        # What the last one left may kill it before it is ever seen to be healthy.
        worker = deployment.serve(program=program("kill", step), wait=False)
        for event in range(number * share, (number + 1) * share, share // 4 + 1):
            deployment.send(events[event : min(event + share // 4 + 1, (number + 1) * share)])
            wait_until(lambda w=worker: not w.is_alive or w.metric("forecase_events_total"))
        assert worker.wait() == -signal.SIGKILL
        assert f"fault: kill when {step}" in worker.output
    deployment.serve()
    assert audit.findings(deployment) == Findings()
    assert audit.repeats, "what was sent before its offsets were committed is sent again"


def test_the_audit_notices_a_protocol_without_its_outbox(deployment, events, audit):
    deployment.send(events)
    deployment.serve(program=program("kill", "written"), wait=False).wait()
    worker = deployment.serve(program=program("no outbox"))
    store = RedisStore(deployment.redis_url, deployment.process)
    wait_until(lambda: not audit.spoiled(store))
    assert worker.stop() == 0
    assert audit.findings(deployment, seconds=0).lost > 0


def test_a_frozen_worker_that_wakes_after_a_takeover_changes_nothing(deployment, events, audit):
    deployment.send(events[:6_000])
    sleeper = deployment.serve(program=program("freeze", "prepared"), wait=False)
    wait_until(lambda: "fault: freeze" in sleeper.output)
    other = deployment.serve()
    deployment.expect(6_000, trigger="event")
    deployment.await_offset_commits()
    sleeper.signal(signal.SIGCONT)
    deployment.await_sharing(sleeper, other)
    audit.observe(deployment.everything())
    assert audit.repeats == 0
    deployment.send(events[6_000:])
    assert audit.findings(deployment) == Findings()


def test_a_worker_that_raises_goes_on_and_sigterm_repeats_nothing(deployment, events, audit):
    deployment.send(events[:6_000])
    first = deployment.serve(program=program("raise", "written"), wait=False)
    deployment.expect(6_000, trigger="event")
    assert "ZeroDivisionError" in first.output
    deployment.await_offset_commits()
    second = deployment.serve(wait=False)
    deployment.await_sharing(first, second)
    deployment.send(events[6_000:])
    assert first.stop() == 0
    assert audit.findings(deployment) == Findings()
    assert audit.repeats == 0
    wait_until(lambda: second.is_healthy)


def test_a_stuck_agent_is_unhealthy(deployment, events):
    worker = deployment.serve(program=program("hang", "prepared"))
    deployment.send(events)
    wait_until(lambda: "no progress" in worker.get("/healthz")[1])
    assert worker.get("/healthz")[0] == 503
    assert worker.metric("forecase_healthy") == 0
    assert worker.stop() == 1


def test_a_model_that_raises_gives_baselines_and_still_updates_cases(deployment, model, events):
    worker = deployment.serve(program=program("model raises"))
    deployment.send(events[:300])
    running = [
        each for each in deployment.expect(300, trigger="event") if each["activity"] != "Close"
    ]
    assert all(each["baseline"] for each in running)
    findings = Audit(model, events[:300]).findings(deployment)
    assert (findings.lost, findings.spoiled_prefixes) == (0, 0)
    assert worker.output.count("The model failed") == 1
    wait_until(lambda: worker.metric("forecase_baseline_predictions_total") == len(running))
