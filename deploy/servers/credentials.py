"""Throw-away certificates and a password, for trying TLS and authentication on real servers."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from .errors import run
from .ports import HOST
from .programs import require

# Python 3.13 verifies strictly: it wants the key identifiers, and the authority's key usage.
_OPENSSL_CONFIG = f"""\
[req]
distinguished_name = subject
[subject]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign, cRLSign
subjectKeyIdentifier = hash
[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature, keyEncipherment
extendedKeyUsage = serverAuth
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid:always
subjectAltName = IP:{HOST}, DNS:localhost
[client]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature
extendedKeyUsage = clientAuth
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid:always
"""

_NEW_KEY = "req -config openssl.cnf -newkey rsa:2048 -nodes -sha256"
_OPENSSL_STEPS = (
    f"{_NEW_KEY} -subj /CN=forecase-test-ca -keyout ca.key -out ca.pem"
    " -x509 -days 30 -extensions authority",
    f"{_NEW_KEY} -subj /CN=localhost -keyout server.key -out server.csr",
    "x509 -req -in server.csr -CA ca.pem -CAkey ca.key -set_serial 2 -sha256 -out server.pem"
    " -days 30 -extfile openssl.cnf -extensions server",
    f"{_NEW_KEY} -subj /CN=forecase -keyout client.key -out client.csr",
    "x509 -req -in client.csr -CA ca.pem -CAkey ca.key -set_serial 3 -sha256 -out client.pem"
    " -days 30 -extfile openssl.cnf -extensions client",
)


@dataclass(frozen=True)
class Secrets:
    """A certificate for 127.0.0.1 and localhost, its authority, and one user with a certificate."""

    ca_file: Path
    certificate_file: Path
    key_file: Path
    client_certificate_file: Path
    client_key_file: Path
    username: str
    password: str = field(repr=False)

    @classmethod
    def create(cls, folder: Path) -> Self:
        openssl = require("openssl")
        folder = folder.absolute()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "openssl.cnf").write_text(_OPENSSL_CONFIG)
        for step in _OPENSSL_STEPS:
            run([openssl, *step.split()], cwd=folder, failure="Could not make a certificate")
        # Without its key the authority can sign nothing more, so trusting it is harmless.
        (folder / "ca.key").unlink()
        for key in folder.glob("*.key"):
            key.chmod(0o600)
        return cls(
            ca_file=folder / "ca.pem",
            certificate_file=folder / "server.pem",
            key_file=folder / "server.key",
            client_certificate_file=folder / "client.pem",
            client_key_file=folder / "client.key",
            username="forecase",
            # Hexadecimal needs no quoting in a URL or in any server's configuration.
            password=secrets.token_hex(16),
        )


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read."""
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8")
