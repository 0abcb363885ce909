"""python -m tests.formats.record FOLDER: store one of everything, for later releases to open.

Run it into a new folder whenever a format number rises, and never change the older ones.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from deploy.servers import Kafka, Redis
from forecase.config.settings import Rules
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry
from forecase.simulation import simulate
from forecase.train.pipeline import train_model
from forecase.train.presets import choose_design
from tests.support.commands import export, succeed
from tests.support.deployment import Deployment, wait_until

PROCESS = "stored"


def record(folder, deployment):
    events, shared = simulate(6, seed=1), ["--registry", deployment.registry, *deployment.flags]
    seeded, streamed, later = events[:8], events[8:24], events[24:]
    seeds = export(deployment.folder / "open.csv", seeded)
    succeed("seed", seeds, "--clock", "events", "--redis", deployment.redis_url, *shared)
    deployment.start("archive", "--to", folder / "archive", *shared)
    worker = deployment.serve("--clock", "events")
    deployment.send(streamed)
    wait_until(lambda: list(folder.glob("archive/*/*.parquet")))
    deployment.expect(len(streamed), trigger="event")
    worker.stop()

    outcome = Monitor(Registry(deployment.registry).load()).advance(events, {})
    answers = [each for each in outcome.predictions if each.trigger == "event"]
    contents = {
        "seeded": seeded,
        "streamed": streamed,
        "later": later,
        "predictions": answers[-len(later) :],
        "seeds": [each.hex() for each in deployment.everything("seeds")],
        "redis": [_command(deployment.redis, key) for key in sorted(deployment.redis.keys())],
    }
    (folder / "contents.json").write_text(json.dumps(msgspec.to_builtins(contents)) + "\n")


def _command(redis, key):
    """The command that makes the key again, with each argument in hexadecimal."""
    if (kind := redis.type(key)) == b"string":
        parts = [b"SET", key, redis.get(key)]
    elif kind == b"hash":
        parts = [b"HSET", key, *(part for pair in redis.hgetall(key).items() for part in pair)]
    else:
        scored = redis.zrange(key, 0, -1, withscores=True, score_cast_func=bytes)
        parts = [b"ZADD", key, *(part for pair in scored for part in reversed(pair))]
    return [part.hex() for part in parts]


if __name__ == "__main__":
    target = Path(sys.argv[1])
    recipe = Recipe(Rules(label=("team",)), attributes=("priority",))
    tiny = [(replace(part, units=4, width=8), how) for part, how in choose_design(recipe)]
    Registry(target / "registry").add(train_model(simulate(60), recipe, design=tiny).model)
    with (
        TemporaryDirectory() as name,
        Kafka(Path(name, "kafka")) as kafka,
        Redis(Path(name, "redis")) as redis,
        Deployment(kafka.address, redis.url, target / "registry", Path(name), PROCESS) as running,
    ):
        record(target, running)
    for lock in target.rglob(".lock"):
        lock.unlink()
