"""Sessions in Redis, which all workers share. Redis holds only a hash of each one's cookie."""

import hashlib
import math
import secrets

import msgspec

from forecase.config.sign_in import SignInOptions
from forecase.stream.signin.claims import Identity
from forecase.stream.state.redis_connection import RedisConnection


class Sessions:
    """Each ends a fixed time after its sign-in, however much it is used. For any thread."""

    def __init__(self, redis: RedisConnection, options: SignInOptions) -> None:
        self._redis, self._options = redis, options

    def begin(self, identity: Identity) -> str:
        """Returns the cookie's value."""
        cookie, lifetime = secrets.token_urlsafe(32), self._options.session_seconds
        stored = msgspec.json.encode(identity)
        self._redis.call("SET", self._key(cookie), stored, "PX", math.ceil(lifetime * 1_000))
        return cookie

    def find(self, cookie: str) -> Identity | None:
        stored = self._redis.call("GET", self._key(cookie))
        return msgspec.json.decode(stored, type=Identity) if stored else None

    def end(self, cookie: str) -> None:
        self._redis.call("DEL", self._key(cookie))

    def _key(self, cookie: str) -> str:
        # A change of provider or client ends every session.
        text = ascii((self._options.oidc_issuer, self._options.oidc_client_id, cookie))
        return f"{self._redis.prefix}session:{hashlib.sha256(text.encode()).hexdigest()}"
