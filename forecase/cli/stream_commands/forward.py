"""The command that takes alerts to Alertmanager, or to a webhook."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from hashlib import sha256
from threading import Event

import click

from forecase.cli.console import say
from forecase.cli.options import option, settings
from forecase.cli.signals import stop_on_signals
from forecase.config.parsers import topic_name
from forecase.config.settings import KafkaOptions, WorkerOptions
from forecase.errors import ForecaseError


@click.command()
@option(
    "--alertmanager",
    "Where Alertmanager is. Repeat it for each member of a cluster.",
    str,
    metavar="URL",
    multiple=True,
)
@option("--webhook", "Post each alert there. Prefer FORECASE_WEBHOOK.", str, metavar="URL")
@option(
    "--webhook-template",
    "The body: slack, teams, jira or a JSON file.  [default: the alert as it is]",
    str,
    metavar="NAME_OR_FILE",
)
@option(
    "--webhook-secret",
    "Sign each post with this. Prefer FORECASE_WEBHOOK_SECRET.",
    str,
    metavar="TEXT",
)
@option(
    "--webhook-name",
    "What Kafka keeps the webhook's progress under.  [default: a hash of its URL]",
    topic_name,
    metavar="NAME",
)
@settings("worker", WorkerOptions, only=["redis", "page_url", "skip_existing"])
@settings("kafka", KafkaOptions)
def forward(
    alertmanager: tuple[str, ...],
    webhook: str | None,
    webhook_template: str | None,
    webhook_secret: str | None,
    webhook_name: str | None,
    worker: WorkerOptions,
    kafka: KafkaOptions,
) -> None:
    """Take alerts to Prometheus Alertmanager, or post them to a webhook.

    Example: forecase forward --alertmanager http://127.0.0.1:9093
    """
    if not (alertmanager or webhook):
        raise ForecaseError("Say where the alerts go: --alertmanager URL, --webhook URL, or both.")
    if not webhook and (webhook_template or webhook_secret or webhook_name):
        raise ForecaseError("The --webhook-* options describe a webhook. Give --webhook URL too.")
    stop = stop_on_signals()
    from forecase.stream.alertmanager.client import Alertmanager
    from forecase.stream.alertmanager.forwarder import Forwarder
    from forecase.stream.kafka.topics import Topics
    from forecase.stream.state.redis import RedisStore
    from forecase.stream.webhook.client import Webhook
    from forecase.stream.webhook.forwarder import WebhookForwarder

    loops, places = [], []
    with ExitStack() as stack:
        if webhook:
            client = Webhook(
                webhook, webhook_template, webhook_secret, kafka.process, worker.page_url
            )
            name = webhook_name or sha256(webhook.encode()).hexdigest()[:12]
            poster = WebhookForwarder(stack.enter_context(Topics(kafka)), client, name)
            poster.prepare(worker.skip_existing)
            loops.append(poster.run)
            places.append(f"the webhook at {client.address}, as {poster.group}")
        if alertmanagers := [Alertmanager(url) for url in alertmanager]:
            store = RedisStore(worker.redis, kafka.process)
            topics = stack.enter_context(Topics(kafka))
            loops.append(Forwarder.connect(topics, store, alertmanagers, worker.page_url).run)
            places.append(f"Alertmanager at {', '.join(each.address for each in alertmanagers)}")
        say(f"Forwarding {kafka.topic('alerts')} to {' and to '.join(places)}.")
        _run_together(loops, stop)


def _run_together(loops: Sequence[Callable[[Event], None]], stop: Event) -> None:
    """If one fails, all stop."""
    with ThreadPoolExecutor() as threads:
        running = [threads.submit(each, stop) for each in loops]
        wait(running, return_when=FIRST_EXCEPTION)
        stop.set()
    for each in running:
        each.result()
