"""From a provider's claims to who is asking, and which labels' cases they may see."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

import msgspec

from forecase.config.sign_in import SignInOptions
from forecase.stream.page.errors import RefusalError

Claims = Mapping[str, Any]


class Identity(msgspec.Struct, frozen=True):
    """Who is asking, with the values of only those claims that the settings name."""

    subject: str
    name: str
    claims: dict[str, list[str]]


def named_claims(options: SignInOptions) -> set[str]:
    tested = (each.partition("=")[0] for each in options.allow_claim + options.see_all_claim)
    return {*tested, *options.label_claims.values()}


def identify(claims: Claims, options: SignInOptions) -> Identity:
    names = (claims.get(key) for key in ("name", "preferred_username", "email", "sub"))
    kept = {name: values_of(claims, name) for name in named_claims(options)}
    return Identity(str(claims.get("sub", "")), str(next(filter(None, names), "")), kept)


def values_of(claims: Claims, name: str) -> list[str]:
    """A claim is one value or a list. Dots lead into objects, unless they are in a claim's name.

    >>> values_of({"realm": {"roles": ["a", 7, True, "", None, ["b"]]}}, "realm.roles")
    ['a', '7', 'true']
    >>> values_of({"example.com/team": "a, b"}, "example.com/team"), values_of({"a": "b"}, "a.b")
    (['a, b'], [])
    """
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    if name == "scope" and isinstance(found, str):
        found = found.split()  # as RFC 8693 defines it
    return [
        str(each).lower() if isinstance(each, bool) else str(each)
        for each in (found if isinstance(found, list) else [found])
        if isinstance(each, str | int) and each != ""
    ]


def visible_labels(identity: Identity, options: SignInOptions) -> dict[str, frozenset[str]]:
    """Empty for no limit. Whoever lacks a claim that the settings require is refused."""
    if options.allow_claim and not _has_any(identity, options.allow_claim):
        raise RefusalError(
            HTTPStatus.FORBIDDEN,
            "Your account is not among those that may see cases here. Ask for one of these "
            f"claims: {', '.join(options.allow_claim)}.",
        )
    if _has_any(identity, options.see_all_claim):
        return {}
    limits = {}
    for label, claim in options.label_claims.items():
        limits[label] = frozenset(identity.claims.get(claim, ()))
        if not limits[label]:
            raise RefusalError(
                HTTPStatus.FORBIDDEN,
                f"Cases are shown by {label}, and your account has none in its claim {claim}. "
                "Ask for one, and sign in again.",
            )
    return limits


def _has_any(identity: Identity, wanted: Iterable[str]) -> bool:
    pairs = (each.split("=", 1) for each in wanted)
    return any(value in identity.claims.get(claim, ()) for claim, value in pairs)
