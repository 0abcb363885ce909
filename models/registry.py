"""A folder of model versions, one of which is current. Listing and switching need no torch.

    current.json                  the current version, the one before, and the rules
    versions/VERSION/card.json    the card, and a checksum of each other file beside it
    _erased.txt                   the list of erased cases, which training leaves out

A version appears by one rename and never changes. Writers take turns under a lock.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
from filelock import FileLock

from forecase.atomic_files import UNFINISHED, replacing, sync
from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases
from forecase.models.card import Card

if TYPE_CHECKING:
    from forecase.models.model import Model

REGISTRY_FORMAT = 2


class _Stored(msgspec.Struct):
    format: int


class _Pointer(_Stored):
    current: str
    previous: str | None = None
    # Those of the newest version that has been current, and when that was trained.
    rules: Rules | None = None
    rules_from: datetime | None = None


class _Manifest(_Stored):
    card: Card
    sha256: dict[str, str]


StoredT = TypeVar("StoredT", bound=_Stored)


class Registry:
    """The model registry, which also remembers the rules."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._versions = folder / "versions"
        self._pointer = folder / "current.json"

    def current(self) -> str | None:
        return _read(self._pointer, _Pointer).current if self._pointer.exists() else None

    def require_current(self) -> str:
        if (version := self.current()) is None and (stored := self.versions()):
            raise ForecaseError(
                f"No model in {self.folder} is current. Train one without the attributes that "
                f"leak, or run: forecase models use {stored[-1]} --registry {self.folder}"
            )
        if version is None:
            raise ForecaseError(
                f"{self.folder} holds no model. Run: forecase train LOG --registry {self.folder}"
            )
        return version

    def versions(self) -> list[str]:
        return sorted(path.name for path in self._versions.glob("[!.]*/"))

    def card(self, version: str) -> Card:
        return _read(self._versions / version / "card.json", _Manifest).card

    def cards(self) -> list[Card]:
        """Those that can be read, oldest first."""
        cards = []
        for version in self.versions():
            with suppress(ForecaseError):
                cards.append(self.card(version))
        return sorted(cards, key=lambda card: card.trained_at)

    def load(self, version: str | None = None, device: str = "cpu") -> "Model":
        from forecase.models.serialization import unpack_model

        card, files = self._verified(version or self.require_current())
        return replace(unpack_model(card, files, device), remembered_rules=self._rules_for(card)[0])

    def rules(self) -> Rules:
        """The remembered ones. They do not roll back with a model."""
        return self._rules_for(self.card(current))[0] if (current := self.current()) else Rules()

    def _rules_for(self, card: Card) -> tuple[Rules, datetime]:
        """Its own, unless a newer version has been current."""
        with suppress(ForecaseError):  # with no pointer, or a damaged one, there are no others
            pointer = _read(self._pointer, _Pointer)
            rules, since = pointer.rules, pointer.rules_from
            if rules is None or since is None:  # format 1 had them on each card only
                current = self.card(pointer.current)
                rules, since = current.recipe.rules, current.trained_at
            if since > card.trained_at:
                return rules, since
        return card.recipe.rules, card.trained_at

    def add(self, model: "Model") -> None:
        """Store a version. The first one becomes current, unless it has a flagged leak."""
        from forecase.models.serialization import pack_model

        files, version = pack_model(model), model.card.version
        sums = {name: sha256(content).hexdigest() for name, content in files.items()}
        files["card.json"] = _encode(_Manifest(REGISTRY_FORMAT, model.card, sums))
        with self._locked():
            draft = self._versions / (UNFINISHED + version)
            draft.mkdir()
            for name, content in files.items():
                with replacing(draft / name) as path:
                    path.write_bytes(content)
            draft.rename(self._versions / version)
            sync(self._versions)
            if self.current() is None and not model.card.leaks:
                self._point_to(version)

    def use(self, version: str, instead_of: str | None = None) -> bool:
        """Make a version current, unless the current one is no longer `instead_of`."""
        self._verified(version)  # before the lock, which would create a mistyped folder
        with self._locked():
            if instead_of and self.current() != instead_of:
                return False
            self._verified(version)  # it may have been pruned meanwhile
            self._point_to(version)
            return True

    def prune(self, keep: int) -> None:
        """Delete all but the newest versions, the current one and the one before."""
        with self._locked():
            pointer = _read(self._pointer, _Pointer)
            for card in self.cards()[:-keep]:
                if card.version not in (pointer.current, pointer.previous):
                    doomed = self._versions / (UNFINISHED + card.version)
                    shutil.rmtree((self._versions / card.version).rename(doomed))

    def note_erased(self, erased: ErasedCases) -> None:
        with self._locked():
            (ErasedCases.load(self.folder) | erased).save(self.folder)

    def prepare(self) -> None:
        """Fail now, and not after training, if the folder cannot be written."""
        with self._locked():
            self.current()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._versions.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            for left_by_a_crash in self._versions.glob(UNFINISHED + "*"):
                shutil.rmtree(left_by_a_crash)
            yield

    def _point_to(self, version: str) -> None:
        previous = None
        with suppress(ForecaseError):  # a damaged pointer is mended by writing it anew
            previous = self.current()
        if previous != version:
            rules = self._rules_for(self.card(version))
            with replacing(self._pointer) as path:
                path.write_bytes(_encode(_Pointer(REGISTRY_FORMAT, version, previous, *rules)))

    def _verified(self, version: str) -> tuple[Card, dict[str, bytes]]:
        if version not in self.versions():
            known = ", ".join(self.versions()) or "none"
            raise ForecaseError(f"{self.folder} has no version {version!r}. It has: {known}.")
        folder = self._versions / version
        manifest = _read(folder / "card.json", _Manifest)
        files = {}
        for name, expected in manifest.sha256.items():
            files[name] = (folder / name).read_bytes() if (folder / name).is_file() else b""
            if sha256(files[name]).hexdigest() != expected:
                raise _damaged(folder / name, "its checksum differs")
        return manifest.card, files


def _encode(stored: _Stored) -> bytes:
    return msgspec.json.format(msgspec.json.encode(stored))


def _read(path: Path, kind: type[StoredT]) -> StoredT:
    try:
        content = path.read_bytes()
        if (found := msgspec.json.decode(content, type=_Stored).format) > REGISTRY_FORMAT:
            raise ForecaseError(f"{path} has format {found}. Upgrade forecase to read it.")
        return msgspec.json.decode(content, type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise _damaged(path, str(error)) from None


def _damaged(path: Path, why: str) -> ForecaseError:
    return ForecaseError(
        f"{path} is damaged: {why}. Restore it, or choose a version with `forecase models use`."
    )
