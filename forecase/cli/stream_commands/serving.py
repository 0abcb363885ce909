"""The commands that keep running: serve and archive."""

import asyncio
import gc
from pathlib import Path

import click

from forecase.cli.options import (
    attribute_option,
    device_option,
    option,
    registry_option,
    settings,
    source_options,
)
from forecase.cli.signals import stop_on_signals
from forecase.config.settings import KafkaOptions, Rules, WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.events.decoder import EventDecoder
from forecase.models.card import Recipe
from forecase.times import parse_duration


@click.command()
@registry_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions)
@settings("sign_in", SignInOptions)
@settings("kafka", KafkaOptions)
@source_options
def serve(
    registry: Path,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    sign_in: SignInOptions,
    kafka: KafkaOptions,
    decoder: EventDecoder,
) -> None:
    """Run a worker. Run more of them to scale.

    Example: forecase serve --registry registry --deadline 14d --label team
    """
    stop = stop_on_signals()
    from forecase.models.registry import Registry
    from forecase.stream.kafka.acls import check_worker_rights
    from forecase.stream.kafka.topics import Topics
    from forecase.stream.state.redis import RedisStore

    # Mistakes are named before the slow imports.
    Registry(registry).require_current()
    store = RedisStore(worker.redis, kafka.process)
    store.check()
    with Topics(kafka) as topics:
        check_worker_rights(topics)
    from forecase.stream.model_reloader import ModelReloader
    from forecase.stream.worker import app
    from forecase.stream.worker.warm_up import warm_up

    models = ModelReloader.load(
        Registry(registry), rules, worker.clock, device, key_id=decoder.pseudonym_key_id
    )
    warm_up(models.monitor)
    # The libraries' objects would otherwise be searched for cycles again and again.
    gc.freeze()
    asyncio.run(app.serve(kafka, worker, store, models, stop, decoder, sign_in=sign_in))


@click.command()
@option("--to", "The archive's folder.", Path, metavar="DIR", required=True)
@option("--keep-archive", "Delete days that are older than this.", parse_duration, metavar="730d")
@attribute_option
@settings("rules", Rules, only=["label", "assignee", "sla_by", "target", "no_resources"])
@settings("worker", WorkerOptions, only=["skip_existing"])
@registry_option
@settings("kafka", KafkaOptions)
@source_options
def archive(
    to: Path,
    keep_archive: float | None,
    attribute: tuple[str, ...],
    rules: Rules,
    worker: WorkerOptions,
    registry: Path,
    kafka: KafkaOptions,
    decoder: EventDecoder,
) -> None:
    """Keep every accepted event in Parquet. The folder is a LOG for any command.

    Attributes are kept only if they are named here, or used by the registry's current model.

    Example: forecase archive --to archive
    """
    stop = stop_on_signals()
    from forecase.models.registry import Registry
    from forecase.stream.archive.job import ArchivePolicy, Archiver
    from forecase.stream.kafka.topics import Topics

    versions = Registry(registry)
    recipe = Recipe()
    if current := versions.current():
        (card := versions.card(current)).check_pseudonym_key(decoder.pseudonym_key_id)
        recipe = card.recipe
    remembered = versions.rules()
    kept = sorted({*attribute, *rules.attributes, *remembered.attributes, *recipe.attributes})
    policy = ArchivePolicy(
        kept, not rules.over(remembered).no_resources, keep_archive, worker.skip_existing
    )
    with Topics(kafka) as topics:
        Archiver(topics, decoder, to, policy).run(stop)
