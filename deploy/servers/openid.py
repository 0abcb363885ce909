"""A local OpenID Connect provider: LemonLDAP::NG, from Debian's packages."""

import json
import secrets
import shutil
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from . import apt
from .cache import cached
from .credentials import write_private
from .errors import ServerError, run
from .ports import HOST
from .programs import require
from .server import Server

PACKAGES = ("liblemonldap-ng-portal-perl", "libstring-random-perl", "libio-string-perl", "twiggy")
# Its demonstration directory, in which a password is the user's name, gets our people.
_APPLICATION = """
use JSON;
use Lemonldap::NG::Portal::Main;
use Lemonldap::NG::Portal::UserDB::Demo;
open my $people, "<", "people.json" or die;
%Lemonldap::NG::Portal::UserDB::Demo::demoAccounts = %{ decode_json <$people> };
Lemonldap::NG::Portal::Main->run({});
"""


@dataclass(frozen=True)
class Client:
    """An application that is registered with the provider."""

    redirect_uris: Sequence[str] = ()
    audience: str = ""  # of its access tokens, beside its own id
    token_seconds: int = 3_600
    secret: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)


class OpenIdProvider(Server):
    """`people` has each user's claims, which only the UserInfo endpoint and access tokens give.

    Clients may use the code flow with PKCE, client credentials, or a user's password.
    """

    def __init__(
        self,
        folder: Path,
        clients: Mapping[str, Client],
        people: Mapping[str, Mapping[str, Sequence[str]]] | None = None,
    ) -> None:
        super().__init__(folder)
        self.clients, self.people = clients, people or {}
        self.issuer = f"http://{self.address}"
        self.token_url = f"{self.issuer}/oauth2/token"
        self.keys_url = f"{self.issuer}/oauth2/jwks"

    def rotate_key(self) -> None:
        """Sign with a new key from the next start."""
        (self.folder / "key.pem").unlink()

    def _prepare(self) -> list[str | Path]:
        if not shutil.which("apt-get"):
            raise ServerError("The local OpenID provider needs Debian or Ubuntu.")
        root = cached("lemonldap-ng", partial(apt.unpack, PACKAGES))
        for name in "conf", "sessions":
            (self.folder / name).mkdir(exist_ok=True)
        people = {
            name: {"uid": name, "cn": name.title()} | {k: "; ".join(v) for k, v in claims.items()}
            for name, claims in self.people.items()
        }
        templates = root / "usr/share/lemonldap-ng/portal/templates"
        for name, text in {
            "people.json": json.dumps(people),
            "portal.psgi": _APPLICATION,
            "conf/lmConf-1.json": json.dumps(self._settings()),
            "portal.ini": "[all]\nlogger=Lemonldap::NG::Common::Logger::Std\nlogLevel=notice\n"
            f"[configuration]\ntype=File\ndirName={self.folder}/conf\n"
            f"[portal]\ntemplateDir={templates}\nstaticPrefix=/static\nlanguages=en\n",
        }.items():
            write_private(self.folder / name, text)
        native = f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
        patterns = "usr/share/perl5", f"{native}/perl5/*", "usr/share/perl/*", f"{native}/perl/*"
        modules = ":".join(str(each) for pattern in patterns for each in root.glob(pattern))
        return [
            *("env", f"PERL5LIB={modules}", f"LD_LIBRARY_PATH={root / native}"),
            f"LLNG_DEFAULTCONFFILE={self.folder}/portal.ini",
            *("perl", root / "usr/bin/twiggy", "--listen", self.address, "portal.psgi"),
        ]

    def _settings(self) -> dict[str, object]:
        openssl = partial(run, cwd=self.folder, failure="Could not make a signing key")
        if not (self.folder / "key.pem").exists():
            openssl([require("openssl"), "genrsa", "-out", "key.pem", "2048"])
            openssl([require("openssl"), "rsa", "-in", "key.pem", "-pubout", "-out", "public.pem"])
        public = (self.folder / "public.pem").read_text()
        claims = sorted({name for each in self.people.values() for name in each})
        sessions = dict.fromkeys(("Directory", "LockDirectory"), f"{self.folder}/sessions")
        return {
            "cfgNum": 1,
            "cfgDate": 1,
            "key": secrets.token_hex(8),
            "portal": f"{self.issuer}/",
            "domain": HOST,
            "authentication": "Demo",
            "userDB": "Same",
            "demoExportedVars": {name: name for name in ("uid", "cn", *claims)},
            "whatToTrace": "_user",
            "locationRules": {},
            "globalStorage": "Apache::Session::File",
            "globalStorageOptions": sessions,
            "localSessionStorage": "",
            "disablePersistentStorage": 1,
            "requireToken": 0,
            "captcha": "::Plugins::History",  # any plugin, as the default needs ImageMagick
            "issuerDBOpenIDConnectActivation": 1,
            "oidcServiceMetaDataIssuer": self.issuer,
            "oidcServicePrivateKeySig": (self.folder / "key.pem").read_text(),
            "oidcServicePublicKeySig": public,
            "oidcServiceKeyIdSig": public.splitlines()[2][:16],
            "oidcRPMetaDataExportedVars": dict.fromkeys(
                self.clients, {"name": "cn"} | {name: name for name in claims}
            ),
            "oidcRPMetaDataOptionsExtraClaims": {
                key: {"profile": " ".join(["name", *claims])} for key in self.clients
            },
            "oidcRPMetaDataOptions": {
                name: _client_settings(name, each) for name, each in self.clients.items()
            },
        }

    def _probe(self) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=30)
        try:
            connection.request("GET", "/.well-known/openid-configuration")
            return connection.getresponse().status == 200
        finally:
            connection.close()


def _client_settings(name: str, client: Client) -> dict[str, object]:
    settings = {
        "ClientID": name,
        "ClientSecret": client.secret,
        "RedirectUris": " ".join(client.redirect_uris),
        "AdditionalAudiences": client.audience,
        "AccessTokenExpiration": client.token_seconds,
        "IDTokenSignAlg": "RS256",
        "AccessTokenSignAlg": "RS256",
    }
    switches = "AccessTokenJWT", "AccessTokenClaims", "BypassConsent", "RequirePKCE"
    grants = "AllowClientCredentialsGrant", "AllowPasswordGrant"
    settings |= dict.fromkeys(switches + grants, 1)
    return {f"oidcRPMetaDataOptions{key}": value for key, value in settings.items()}
