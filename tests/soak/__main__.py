"""Two workers under random faults, audited against `predict` and a count of targets: make soak"""

import random
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from deploy.servers import Kafka, Redis, RedisCluster, RedisSentinel
from forecase.cli.console import say, table
from forecase.models.registry import Registry
from forecase.simulation import simulate
from tests.soak.faults import PATIENCE, Storm, plan_faults
from tests.soak.live_sender import LiveSender
from tests.soak.redis_faults import ClusterStorm, SentinelStorm
from tests.support.alert_audit import GAUGES, AlertAudit, AlertFindings, late_targets
from tests.support.audit import Audit, Findings
from tests.support.deployment import Deployment
from tests.support.fast_desk import fast_model

# For the timers that are due at a watermark to fire.
TIMER_SECONDS = 10
REDIS_KINDS = {
    "single": (Redis, Storm),
    "sentinel": (RedisSentinel, SentinelStorm),
    "cluster": (partial(RedisCluster, replicas=True), ClusterStorm),
}


def await_last_deadline(storm, cases):
    """Returns a time after which the count no longer changes, once the workers are past it."""

    def is_settled():
        now = time.time()
        return all(late_targets(e, now) == late_targets(e, now + 3_600) for e in cases.values())

    while not is_settled():
        time.sleep(2)
    storm.await_watermark((now := time.time()) + TIMER_SECONDS)
    return now


@click.command()
@click.option("--events", "total", default=1_000_000, help="Old events, beside the live ones.")
@click.option("--faults", default=100)
@click.option("--cases-a-second", default=4.0, help="How fast live cases open.")
@click.option("--seed", default=0)
@click.option("--redis", "kind", type=click.Choice(list(REDIS_KINDS)), default="single")
def main(total, faults, cases_a_second, seed, kind):
    make_redis, make_storm = REDIS_KINDS[kind]
    chance, model = random.Random(seed), fast_model()
    # So long ago that no case is watched, and the stream should equal `predict`.
    events = simulate(total // 6, seed + 1, begins=0.0)[:total]
    plan = plan_faults(make_storm.weights, faults, chance)
    with TemporaryDirectory() as name:
        folder = Path(name)
        Registry(folder / "registry").add(model)
        with (
            Kafka(folder / "kafka") as kafka,
            make_redis(folder / "redis") as redis,
            Deployment(kafka.address, redis.url, folder / "registry", folder, "soak") as deployment,
        ):
            live = LiveSender(deployment, cases_a_second, seed)
            storm, cases = make_storm(deployment, kafka, redis, live, chance), live.cases.happened
            audit, began = Audit(model, events, cases), time.monotonic()
            live.start()
            for number, fault in enumerate(plan):
                say(f"{time.monotonic() - began:4.0f} s: fault {number + 1}, {fault}")
                storm.strike(
                    fault, events[total * number // faults : total * (number + 1) // faults]
                )
            storm.await_recovery()
            live.stop()
            alerts = AlertAudit(cases, await_last_deadline(storm, cases), events)
            findings = audit.findings(deployment, PATIENCE)
            alert_findings = alerts.compare(deployment.everything("alerts"), storm.samples(*GAUGES))
            unrejected = storm.junk - len(set(deployment.everything("rejected")))

    print(table([("fault", "times"), *Counter(plan).most_common()]), end="\n\n")
    figures = {"old events": len(events), "live events": live.cases.events}
    figures |= {f"of those, {name}": count for name, count in live.cases.oddities.items()}
    figures |= {"live cases": len(cases), "targets": alerts.targets, "late": len(alerts.late)}
    figures |= {"gauges": len(alerts.gauges), **vars(findings), **vars(alert_findings)}
    figures |= {"junk": storm.junk, "junk not rejected": unrejected}
    figures |= {"delivered again": audit.repeats}
    timings = storm.timings | {"to send a live event": [live.slowest_send]}
    figures |= {f"most seconds {name}": f"{max(each):.1f}" for name, each in timings.items()}
    print(table(figures.items()))
    for name, found in alerts.details.items():
        if found:
            print(f"{name}: {found[:20]}")
    sys.exit(findings != Findings() or alert_findings != AlertFindings() or unrejected != 0)


if __name__ == "__main__":
    main()
