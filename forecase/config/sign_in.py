"""The settings of sign-in: who may use a worker's HTTP port, and which cases they see."""

from dataclasses import dataclass

from forecase.config.parsers import pair, secure_url
from forecase.config.settings import setting
from forecase.errors import ForecaseError
from forecase.times import HOUR, parse_duration

MIN_TOKEN_LENGTH = 24
_NEED_ISSUER = (
    *("oidc_client_id", "oidc_client_secret", "oidc_scope", "oidc_audience"),
    *("allow_claim", "label_claim", "see_all_claim", "session_length"),
)


def _claim_and_value(text: str) -> str:
    if not pair(text).partition("=")[2]:
        raise ValueError(f"{text!r} has nothing after the '='")
    return text


def _token(text: str) -> str:
    if len(text) < MIN_TOKEN_LENGTH or not all("!" <= each <= "~" for each in text):
        raise ValueError(
            f"a token needs at least {MIN_TOKEN_LENGTH} ASCII characters, and no spaces. "
            "Make one with `openssl rand -hex 32`"
        )
    return text


@dataclass(frozen=True)
class SignInOptions:
    """docs/sign-in.md explains them."""

    oidc_issuer: str | None = setting(None, "The OpenID Connect provider.", "URL", secure_url)
    oidc_client_id: str | None = setting(None, "The page's client id there.", "ID")
    oidc_client_secret: str | None = setting(
        None, "Its secret. Prefer FORECASE_OIDC_CLIENT_SECRET.", "TEXT", secret=True
    )
    oidc_scope: tuple[str, ...] = setting((), "A scope beside openid and profile.", "SCOPE")
    oidc_audience: str | None = setting(
        None, "Take its access tokens for this audience from programs.", "NAME"
    )
    allow_claim: tuple[str, ...] = setting(
        (), "Let in only those with such a claim.", "groups=desk", _claim_and_value
    )
    label_claim: tuple[str, ...] = setting(
        (), "The claim that lists a label's visible values.", "LABEL=CLAIM", _claim_and_value
    )
    see_all_claim: tuple[str, ...] = setting(
        (), "A claim that lifts those limits.", "groups=leads", _claim_and_value
    )
    session_length: float | None = setting(
        None, "How long a sign-in lasts.  [default: 8h]", "8h", parse_duration
    )
    api_token: str | None = setting(
        None,
        "A token that sees every case. Prefer FORECASE_API_TOKEN.",
        "TEXT",
        _token,
        secret=True,
    )
    metrics_token: str | None = setting(
        None, "A token for /metrics. Prefer FORECASE_METRICS_TOKEN.", "TEXT", _token, secret=True
    )
    proxy_signs_in: bool = setting(False, "Only a proxy that signs people in reaches --http.")

    def __post_init__(self) -> None:
        if self.oidc_issuer and not self.oidc_client_id:
            raise ForecaseError("--oidc-issuer needs --oidc-client-id too.")
        for name in _NEED_ISSUER:
            if getattr(self, name) and not self.oidc_issuer:
                raise ForecaseError(f"--{name.replace('_', '-')} needs --oidc-issuer too.")
        if self.see_all_claim and not self.label_claim:
            raise ForecaseError("--see-all-claim lifts the limits of --label-claim. Give that too.")
        if len(self.label_claims) < len(self.label_claim):
            raise ForecaseError("--label-claim names a label twice. Give each label one claim.")
        if self.api_token and self.api_token == self.metrics_token:
            raise ForecaseError("--metrics-token would see every case. Make it unlike --api-token.")

    @property
    def is_on(self) -> bool:
        return bool(self.oidc_issuer or self.api_token)

    @property
    def label_claims(self) -> dict[str, str]:
        return dict(each.split("=", 1) for each in self.label_claim)

    @property
    def session_seconds(self) -> float:
        return self.session_length or 8 * HOUR
