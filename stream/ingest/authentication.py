"""Checks that a request to `receive` knows the secret: as a token, or by signing its body."""

import hmac
from base64 import b64encode
from collections.abc import Mapping


def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    """`headers` must ignore letter case."""
    key = secret.encode()

    def header(name: str) -> bytes:
        return headers.get(name, "").encode(errors="surrogateescape")

    scheme, _, token = header("Authorization").partition(b" ")
    of_body = b"sha256=" + hmac.new(key, body, "sha256").hexdigest().encode()
    stamped = header("X-Zendesk-Webhook-Signature-Timestamp") + body
    proofs = [
        (token if scheme.lower() == b"bearer" else b"", key),
        (header("X-Hub-Signature"), of_body),  # Jira
        (header("X-Hub-Signature-256"), of_body),  # GitHub
        (header("X-Zendesk-Webhook-Signature"), b64encode(hmac.digest(key, stamped, "sha256"))),
    ]
    return any(hmac.compare_digest(given, expected) for given, expected in proofs)
