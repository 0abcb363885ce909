"""The erase command."""

from pathlib import Path

import click

from forecase.cli.console import printable
from forecase.cli.options import registry_option, settings
from forecase.cli.stream_commands.sync import sync_state_option, sync_state_path
from forecase.config.settings import KafkaOptions, WorkerOptions
from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases


@click.command()
@click.argument("case_ids", metavar="CASE_ID...", nargs=-1, required=True)
@registry_option
@sync_state_option
@settings("worker", WorkerOptions, only=["redis"])
@settings("kafka", KafkaOptions)
def erase(
    case_ids: tuple[str, ...],
    registry: Path,
    sync_state: Path | None,
    worker: WorkerOptions,
    kafka: KafkaOptions,
) -> None:
    """Remove cases from Redis and the archive, for good.

    Their events are ignored from then on. It is safe to run twice, and while the services run.

    Example: forecase erase INC0010042 INC0010043
    """
    ids = list(dict.fromkeys(each.strip() for each in case_ids))
    if not all(each and each.encode(errors="replace").decode() == each for each in ids):
        raise ForecaseError("A case id is blank, or is not UTF-8 text. Nothing was erased.")
    from forecase.models.registry import Registry
    from forecase.stream.checkpoint.erasure import remove_erased
    from forecase.stream.erasure.remains import remains
    from forecase.stream.erasure.topic import ErasedTopic
    from forecase.stream.ingest.sync_state import erase_from_sync_state
    from forecase.stream.kafka.topics import Topics
    from forecase.stream.state.redis import RedisStore

    store, versions = RedisStore(worker.redis, kafka.process), Registry(registry)
    store.check()
    with Topics(kafka) as topics:
        if not topics.exists("events"):
            raise ForecaseError(
                f"There is no topic {kafka.topic('events')}, so nothing was erased. Check "
                "--process and --topic."
            )
        absent = [each for each, state in zip(ids, store.states(ids), strict=True) if not state]
        # With the registry's copy, which restores the list if Kafka has lost it.
        (topic := ErasedTopic(topics)).add(ErasedCases.of(ids) | ErasedCases.load(registry))
        erased = remove_erased(topic, store)
        done = {"Redis": "removed", "the archive": "its job removes the rows within a minute"}
        if absent:
            done["Redis"] = f"removed {len(ids) - len(absent)}. It did not have {', '.join(absent)}"
        done["training"] = f"there is no registry {registry}, so only the archive's list applies"
        if versions.versions():
            versions.note_erased(erased)
            done["training"] = f"leaves them out, by the list in {registry}"
        path = sync_state_path(sync_state, kafka)
        done["the sync state"] = "the next sync removes them"
        if path.exists():
            erase_from_sync_state(path, kafka.topic("events"), erased)
            done["the sync state"] = f"removed from {path}"
        _print(f"Erased {len(ids)} {'cases' if len(ids) > 1 else 'case'}:", done)
        _print("\nOut of reach, and kept:", dict(remains(topics)))


def _print(heading: str, places: dict[str, str]) -> None:
    print(heading)
    for place, text in places.items():
        print(printable(f"  {place:<{max(map(len, places))}}  {text}"))
