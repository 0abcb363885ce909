"""What a worker's Kafka account must be allowed. docs/security.md lists every command's needs."""

from forecase.stream.kafka.topics import ERASED, Topics

# A rebuild reads the alerts and the seeds back.
WORKER_RIGHTS = {
    "events": ("READ",),
    "predictions": ("WRITE",),
    "alerts": ("WRITE", "READ"),
    "rejected": ("WRITE",),
    "seeds": ("READ",),
    ERASED: ("READ",),
}
# The topics that only some commands make.
MADE_BY = {"seeds": "seed", ERASED: "erase"}


def is_needed(topics: Topics, kind: str) -> bool:
    """A worker does without an optional topic that it cannot see."""
    return kind not in MADE_BY or topics.is_visible(kind)


def check_worker_rights(topics: Topics) -> None:
    """Raise for the first that is missing. A running worker could only wait for it."""
    topics.committed()
    for kind, rights in WORKER_RIGHTS.items():
        if is_needed(topics, kind):
            topics.check_rights(kind, *rights)
