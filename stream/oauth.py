"""Requests to an OAuth 2.0 or OpenID Connect provider, for Kafka's tokens and for sign-in."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import requests
from authlib.integrations.requests_client import OAuth2Session

from forecase.stream.errors import TIMEOUT_SECONDS, OutageError


@contextmanager
def provider_session(
    url: str, server: str, flag: str, client_id: str | None, secret: str | None, **how: Any
) -> Iterator[OAuth2Session]:
    """A provider's refusal is Authlib's `OAuthError`. Any other failure is `server`'s outage."""
    # The system's certificate authorities, as for Kafka, and not those that come with requests.
    trusted = ssl.get_default_verify_paths().cafile or True
    try:
        with OAuth2Session(client_id, secret, default_timeout=TIMEOUT_SECONDS, **how) as session:
            # On each request, as REQUESTS_CA_BUNDLE would win over the session's setting.
            # A redirect could lead a secret, or the request for keys, away from TLS.
            session.request = partial(session.request, verify=trusted, allow_redirects=False)  # type: ignore[method-assign]
            yield session
    except (requests.RequestException, ValueError, KeyError) as error:
        raise OutageError(
            server, f"The provider at {url} cannot be used ({_cause(error)}). Check {flag}."
        ) from None


def _cause(error: BaseException) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"it answers with status {error.response.status_code}"
    if not isinstance(error, requests.ConnectionError | requests.Timeout):
        return "its answer is not what the protocol expects"
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return str(error)
