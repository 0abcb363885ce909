"""Real servers on loopback, without Docker, for development, tests and benchmarks.

Standard library only, so that `make services` works before the project is installed.

    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
        print(kafka.address, redis.url)
"""

from .credentials import Secrets
from .errors import ServerError
from .kafka import Kafka, StockKafka
from .monitoring import Alertmanager, Prometheus
from .openid import Client, OpenIdProvider
from .ports import free_port
from .programs import require
from .redis import Redis
from .redis_groups import RedisCluster, RedisSentinel
from .server import Server

__all__ = [
    "Alertmanager",
    "Client",
    "Kafka",
    "OpenIdProvider",
    "Prometheus",
    "Redis",
    "RedisCluster",
    "RedisSentinel",
    "Secrets",
    "Server",
    "ServerError",
    "StockKafka",
    "free_port",
    "require",
]
