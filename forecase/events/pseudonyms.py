"""Pseudonyms for resources: an HMAC of each name under a secret key, made as a record is read."""

import hmac
import re
from collections.abc import Iterable
from functools import lru_cache

from forecase.errors import ForecaseError
from forecase.events.event import Event, as_text

MIN_KEY_CHARACTERS = 16
CACHED_NAMES = 8_192

# It names its key, and is known again, so that what was stored can be read as any other record.
_PSEUDONYM = re.compile(r"p-([0-9a-f]{8})-[0-9a-f]{24}")


class Pseudonyms:
    """The pseudonyms under one key."""

    def __init__(self, key: str) -> None:
        if len(key) < MIN_KEY_CHARACTERS:
            raise ForecaseError(
                f"--pseudonym-key needs at least {MIN_KEY_CHARACTERS} characters. Make one with: "
                "openssl rand -hex 32"
            )
        self._key = key.encode(errors="surrogateescape")
        self.key_id = self._digest("")[:8]  # no resource has an empty name
        self.of = lru_cache(CACHED_NAMES)(self._pseudonym)

    def apply(self, event: Event) -> None:
        """In place. Rules read an attribute called `resource` as the resource."""
        event.resource = self.of(event.resource)
        if event.attributes and "resource" in event.attributes:
            event.attributes["resource"] = self.of(as_text(event.attributes["resource"]))

    def _pseudonym(self, name: str) -> str:
        if not name or _PSEUDONYM.fullmatch(name):
            return name
        return f"p-{self.key_id}-{self._digest(name)[:24]}"

    def _digest(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()


def key_id_of(key: str | None) -> str:
    """Empty for no key."""
    return "" if key is None else Pseudonyms(key).key_id


def key_id_among(resources: Iterable[str]) -> str | None:
    """That of the newest of these resources: "" if they are names, and None if there is none."""
    named = filter(None, dict.fromkeys(resources))
    ids = [found[1] if (found := _PSEUDONYM.fullmatch(each)) else "" for each in named]
    if any(ids) and not all(ids):
        raise ForecaseError(
            "Some resources are pseudonyms, and others are names. Set FORECASE_PSEUDONYM_KEY to "
            "the key that the pseudonyms were made with."
        )
    return ids[-1] if ids else None
