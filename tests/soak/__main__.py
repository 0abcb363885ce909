"""A long run of two workers under random faults, audited against `predict`: make soak"""

import random
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from deploy.servers import Kafka, Redis
from forecase.cli.console import say, table
from forecase.models.card import Recipe
from forecase.models.registry import Registry
from forecase.simulation import simulate
from forecase.train.pipeline import train_model
from tests.soak.faults import PATIENCE, WEIGHTS, Storm
from tests.support.audit import Audit, Findings
from tests.support.deployment import Deployment


@click.command()
@click.option("--events", "total", default=1_000_000)
@click.option("--faults", default=100)
@click.option("--seed", default=0)
def main(total, faults, seed):
    chance, model = random.Random(seed), train_model(simulate(800), Recipe(), "cpu").model
    # So long ago that no case is live, and the stream should equal `predict`.
    events = simulate(total // 6, seed + 1, begins=0.0)[:total]
    audit = Audit(model, events)
    plan = chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=faults)
    with TemporaryDirectory() as name:
        folder = Path(name)
        Registry(folder / "registry").add(model)
        with (
            Kafka(folder / "kafka") as kafka,
            Redis(folder / "redis") as redis,
            Deployment(kafka.address, redis.url, folder / "registry", folder, "soak") as deployment,
        ):
            storm, began = Storm(deployment, kafka, redis, chance), time.monotonic()
            for number, fault in enumerate(plan):
                say(f"{time.monotonic() - began:4.0f} s: fault {number + 1}, {fault}")
                storm.strike(
                    fault, events[total * number // faults : total * (number + 1) // faults]
                )
            storm.await_recovery()
            findings = audit.findings(deployment, PATIENCE)
            unrejected = storm.junk - len(set(deployment.everything("rejected")))

    print(table([("fault", "times"), *Counter(plan).most_common()]), end="\n\n")
    slowest = {f"most seconds {name}": f"{max(each):.1f}" for name, each in storm.timings.items()}
    figures = {"events": len(events), **vars(findings), "junk": storm.junk}
    figures["junk not rejected"] = unrejected
    print(table((figures | {"delivered again": audit.repeats} | slowest).items()))
    sys.exit(findings != Findings() or unrejected != 0)


if __name__ == "__main__":
    main()
