"""The OpenID Connect provider: discovery, the code flow with PKCE, and checks of its tokens.

Authlib speaks the protocol and joserfc checks signatures. Any method may wait for the network.
"""

import secrets
import threading
import time
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Self

import msgspec
from authlib.common.urls import add_params_to_uri
from authlib.integrations.base_client import OAuthError
from authlib.integrations.requests_client import OAuth2Session
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from forecase.config.parsers import secure_url
from forecase.config.sign_in import SignInOptions
from forecase.stream.errors import OutageError
from forecase.stream.oauth import provider_session
from forecase.stream.signin.claims import Claims, named_claims, values_of

PROVIDER = "OpenID provider"
CLOCK_SKEW_SECONDS = 30
KEYS_KEPT_SECONDS = 600  # so long may a key that the provider has withdrawn still be trusted
RETRY_SECONDS = 5  # so that no request can make a worker flood the provider
# Public-key signatures only: with a shared secret, a client could sign for itself.
ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
]
# Marks our ID tokens, which must not pass for access tokens where both have one audience.
_NONCE_PREFIX = "forecase-"


class InvalidTokenError(Exception):
    """A token or a code that proves nothing. The message holds no part of it."""


class Attempt(NamedTuple):
    """The random values that tie the provider's answer to the browser that asked."""

    state: str
    nonce: str
    verifier: str

    @classmethod
    def new(cls) -> Self:
        random = secrets.token_urlsafe
        return cls(random(16), _NONCE_PREFIX + random(16), random(48))


class Metadata(msgspec.Struct):
    """What is used of the provider's discovery document."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    end_session_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


class Provider:
    """For any thread. It is first asked when it is needed, so a worker starts without it."""

    def __init__(self, options: SignInOptions, redirect_uri: str) -> None:
        self._options, self.redirect_uri = options, redirect_uri
        self._issuer = str(options.oidc_issuer).rstrip("/")
        self._lock = threading.Lock()
        self._found: tuple[Metadata, KeySet] | None = None
        self._found_at, self._retry_at, self._problem = 0.0, 0.0, ""

    def discover(self, anew: bool = False) -> tuple[Metadata, KeySet]:
        if not anew and (found := self._fresh()):
            return found
        with self._lock:
            if time.monotonic() >= self._retry_at:
                try:
                    self._found, self._found_at = self._fetch(), time.monotonic()
                except OutageError as error:
                    self._problem = str(error)
                self._retry_at = time.monotonic() + RETRY_SECONDS
        if found := self._fresh():
            return found
        raise OutageError(PROVIDER, self._problem)

    def sign_in_url(self, attempt: Attempt) -> str:
        endpoint = self.discover()[0].authorization_endpoint
        scope = " ".join(dict.fromkeys(("openid", "profile", *self._options.oidc_scope)))
        with self._session(scope=scope, code_challenge_method="S256") as session:
            return session.create_authorization_url(
                endpoint, attempt.state, attempt.verifier, nonce=attempt.nonce
            )[0]

    def sign_out_url(self) -> str | None:
        endpoint = self.discover()[0].end_session_endpoint
        client = [("client_id", str(self._options.oidc_client_id))]
        return endpoint and add_params_to_uri(endpoint, client)

    def redeem(self, code: str, attempt: Attempt) -> Claims:
        """The ID token's claims, and UserInfo's where it lacks one that the settings name."""
        metadata, client_id = self.discover()[0], str(self._options.oidc_client_id)
        methods, how = metadata.token_endpoint_auth_methods_supported, {}
        if self._options.oidc_client_secret and "client_secret_basic" not in methods:
            how["token_endpoint_auth_method"] = "client_secret_post"
        try:
            with self._session(leeway=0, **how) as session:
                tokens = session.fetch_token(
                    metadata.token_endpoint, code=code, code_verifier=attempt.verifier
                )
                token = self._verify(tokens["id_token"], client_id)
                expected = {"nonce": attempt.nonce, "client_id": client_id}
                expected["access_token"] = tokens["access_token"]
                claims = token.claims
                CodeIDToken(claims, token.header, params=expected).validate(
                    leeway=CLOCK_SKEW_SECONDS
                )
                named = named_claims(self._options)
                if metadata.userinfo_endpoint and not all(values_of(claims, n) for n in named):
                    more = _get(session, metadata.userinfo_endpoint, withhold_token=False)
                    if more["sub"] != claims["sub"]:
                        raise InvalidTokenError("UserInfo describes someone else")
                    return more | claims
                return claims
        except (OAuthError, JoseError) as error:
            raise InvalidTokenError(error.error) from None

    def verify_access_token(self, text: str) -> Claims:
        if not self._options.oidc_audience:
            raise InvalidTokenError("unknown token")
        claims = self._verify(text, self._options.oidc_audience).claims
        if str(claims.get("nonce")).startswith(_NONCE_PREFIX):
            raise InvalidTokenError("an ID token is not an access token")
        return claims

    def _verify(self, text: str, audience: str) -> jwt.Token:
        registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
        try:
            try:
                token = jwt.decode(text, lambda _: self.discover()[1], registry=registry)
            except InvalidKeyIdError:  # the provider may have a new key
                token = jwt.decode(text, self.discover(anew=True)[1], registry=registry)
            jwt.JWTClaimsRegistry(
                leeway=CLOCK_SKEW_SECONDS,
                iss={"essential": True, "value": self.discover()[0].issuer},
                aud={"essential": True, "value": audience},
                exp={"essential": True},
            ).validate(token.claims)
        except JoseError as error:
            claim = getattr(error, "claim", None)
            raise InvalidTokenError(f"{error.error}: {claim}" if claim else error.error) from None
        except (ValueError, TypeError):
            raise InvalidTokenError("not a JSON Web Token") from None
        return token

    def _fresh(self) -> tuple[Metadata, KeySet] | None:
        return self._found if time.monotonic() < self._found_at + KEYS_KEPT_SECONDS else None

    def _fetch(self) -> tuple[Metadata, KeySet]:
        with self._session() as session:
            document = _get(session, f"{self._issuer}/.well-known/openid-configuration")
            metadata = msgspec.convert(document, Metadata)
            if metadata.issuer.rstrip("/") != self._issuer:
                raise self._unfit(f"calls itself {metadata.issuer!r}. Give that as --oidc-issuer")
            for name, url in msgspec.structs.asdict(metadata).items():
                try:
                    if url and name.endswith(("_endpoint", "_uri")):
                        secure_url(url)
                except ValueError:
                    raise self._unfit(f"has no https address as its {name}. Give it one") from None
            try:
                return metadata, KeySet.import_key_set(_get(session, metadata.jwks_uri))
            except JoseError as error:
                raise self._unfit(f"has no usable keys ({error.error}). Give it one") from None

    def _unfit(self, problem: str) -> OutageError:
        return OutageError(PROVIDER, f"The provider at {self._issuer} {problem}.")

    def _session(self, **how: Any) -> AbstractContextManager[OAuth2Session]:
        client = self._options.oidc_client_id, self._options.oidc_client_secret
        how["redirect_uri"] = self.redirect_uri
        return provider_session(self._issuer, PROVIDER, "--oidc-issuer", *client, **how)


def _get(session: OAuth2Session, url: str, withhold_token: bool = True) -> Any:
    response = session.request("GET", url, withhold_token)
    response.raise_for_status()
    return msgspec.json.decode(response.content, type=dict)
