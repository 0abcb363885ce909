"""The command that takes alerts to Alertmanager."""

import click

from forecase.cli.console import say
from forecase.cli.options import option, settings
from forecase.cli.signals import stop_on_signals
from forecase.config.settings import KafkaOptions, WorkerOptions


@click.command()
@option(
    "--alertmanager",
    "Where Alertmanager is. Repeat it for each member of a cluster.",
    str,
    metavar="URL",
    multiple=True,
    required=True,
)
@settings("worker", WorkerOptions, only=["redis", "page_url"])
@settings("kafka", KafkaOptions)
def forward(alertmanager: tuple[str, ...], worker: WorkerOptions, kafka: KafkaOptions) -> None:
    """Keep the open cases' alerts firing in Prometheus Alertmanager.

    Example: forecase forward --alertmanager http://127.0.0.1:9093
    """
    stop = stop_on_signals()
    from forecase.stream.alertmanager.client import Alertmanager
    from forecase.stream.alertmanager.forwarder import Forwarder
    from forecase.stream.kafka.topics import Topics
    from forecase.stream.state.redis import RedisStore

    alertmanagers = [Alertmanager(url) for url in alertmanager]
    store = RedisStore(worker.redis, kafka.process)
    with Topics(kafka) as topics:
        forwarder = Forwarder.connect(topics, store, alertmanagers, worker.page_url)
        addresses = ", ".join(each.address for each in alertmanagers)
        say(f"Forwarding {kafka.topic('alerts')} to Alertmanager at {addresses}.")
        forwarder.run(stop)
