"""Says where an erased case remains, out of the command's reach, and until when."""

import time
from collections.abc import Iterator

from forecase.events.event import to_datetime
from forecase.stream.kafka.topics import OUTPUTS, Topics

_ELSEWHERE = {
    "Redis's files": "until BGREWRITEAOF and BGSAVE next run, also on its replicas",
    "trained models": "until you train again, and retrain has pruned the older versions",
    "backups": "until you delete them. A restored Redis or archive is cleaned again",
    "Alertmanager": "alerts are resolved, but its receivers keep what they were sent",
    "webhooks": "they keep what they were sent",
    "exports, reports": "until you delete them",
}


def remains(topics: Topics) -> Iterator[tuple[str, str]]:
    for kind in ("events", *OUTPUTS, "seeds"):
        if topics.is_visible(kind):
            yield topics.options.topic(kind), _expiry(topics.settings(kind), time.time())
    yield from _ELSEWHERE.items()


def _expiry(settings: dict[str, str], now: float) -> str:
    """Kafka deletes a segment once its newest message has expired.

    >>> day = "86400000"
    >>> _expiry({"cleanup.policy": "delete", "retention.ms": day, "segment.ms": day}, 0)
    'until about 1970-01-03, by its retention'
    """
    if not settings:
        return "until its retention has passed, which this account may not read"
    if "delete" not in settings["cleanup.policy"] or int(settings["retention.ms"]) < 0:
        return "for ever, as it has no retention time. Set one, or delete its records"
    seconds = (int(settings["retention.ms"]) + int(settings.get("segment.ms") or 0)) / 1_000
    return f"until about {to_datetime(now + seconds):%F}, by its retention"
