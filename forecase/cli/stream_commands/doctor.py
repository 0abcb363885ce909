"""The doctor command."""

from pathlib import Path

import click

from forecase.cli.console import printable
from forecase.cli.options import device_option, registry_option, settings, source_options
from forecase.config.settings import KafkaOptions, Rules, WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder


@click.command()
@registry_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions)
@settings("sign_in", SignInOptions)
@settings("kafka", KafkaOptions)
@source_options
def doctor(
    registry: Path,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    sign_in: SignInOptions,
    kafka: KafkaOptions,
    decoder: EventDecoder,
) -> None:
    """Check the servers, topics, permissions, settings and model, with the options of serve.

    Example: forecase doctor --registry registry
    """
    from forecase.models.monitor.monitor import Monitor
    from forecase.models.registry import Registry
    from forecase.stream.doctor.checks import examine
    from forecase.stream.kafka.topics import Topics
    from forecase.stream.state.redis import RedisStore

    def load() -> Monitor:
        model = Registry(registry).load(device=device)
        model.card.check_pseudonym_key(decoder.pseudonym_key_id)
        return Monitor(model, rules, worker.clock)

    failures = 0
    with Topics(kafka) as topics:
        for subject, verdict, text in examine(
            topics, RedisStore(worker.redis, kafka.process), decoder, load, worker, sign_in
        ):
            print(printable(f"{verdict:<6}  {subject}: {text}"), flush=True)
            failures += verdict == "FAILED"
    if failures:
        raise ForecaseError(f"{failures} of the checks failed. Each says above what to do.")
