"""The configuration of the local Kafka broker and its JVM."""

from .credentials import Secrets
from .openid import OpenIdProvider
from .ports import HOST

KEYSTORE_FILE = "keystore.pem"
OAUTH_AUDIENCE = "kafka"
# Each listener's security protocol. The last two need a client certificate.
PROTOCOLS = {name: name for name in ("PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT")}
PROTOCOLS |= {"MUTUAL": "SSL", "MUTUAL_SASL": "SASL_SSL"}
_SASL_LISTENERS = [name.lower() for name in PROTOCOLS if "SASL" in name]
SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")

# On few cores, a collector without background threads leaves more to the process under test.
SMALL_HEAP = ("-XX:+UseSerialGC", "-Xms256m", "-Xmx1g")
# What Kafka's own start script sets. Under load, the small one stands still every second or so.
STOCK_HEAP = (
    "-XX:+UseG1GC",
    "-Xms1g",
    "-Xmx1g",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
)
JVM_OPTIONS = (
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dlog4j2.configurationFile=log4j2.properties",
)

LOGGING = {
    "appender.console.type": "Console",
    "appender.console.name": "console",
    "appender.console.layout.type": "PatternLayout",
    "appender.console.layout.pattern": "%d %p %c{1}: %m%n",
    "rootLogger.level": "WARN",
    "rootLogger.appenderRef.console.ref": "console",
}


def node_settings(listeners: dict[str, int], controller_port: int) -> dict[str, object]:
    """`listeners` has the port of each listener that clients may use."""
    for_clients = ",".join(f"{name}://{HOST}:{port}" for name, port in listeners.items())
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "log.dirs": "data",
        "listeners": f"{for_clients},CONTROLLER://{HOST}:{controller_port}",
        "advertised.listeners": for_clients,
        "listener.security.protocol.map": ",".join(
            ["CONTROLLER:PLAINTEXT", *(f"{name}:{PROTOCOLS[name]}" for name in listeners)]
        ),
        "controller.listener.names": "CONTROLLER",
        # A static quorum keeps the controller's port out of the data, which can then be reopened
        # on another port.
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        # The broker is ready only after a few heartbeats.
        "broker.heartbeat.interval.ms": 250,
        # After a kill, the new broker must wait this long for the old one's session to end.
        "broker.session.timeout.ms": 3000,
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 2,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 2,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        # The default, 128 MB, is allocated at start.
        "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    }


def security_settings(secure: Secrets, provider: OpenIdProvider | None) -> dict[str, object]:
    modules = "org.apache.kafka.common.security"
    user = f'user_{secure.username}="{secure.password}"'
    logins = {
        "PLAIN": f"{modules}.plain.PlainLoginModule required {user};",
        **dict.fromkeys(SCRAM_MECHANISMS, f"{modules}.scram.ScramLoginModule required;"),
    }
    oauth: dict[str, object] = {}
    if provider:
        logins["OAUTHBEARER"] = f"{modules}.oauthbearer.OAuthBearerLoginModule required;"
        for listener in _SASL_LISTENERS:
            prefix = f"listener.name.{listener}.oauthbearer"
            validator = f"{modules}.oauthbearer.OAuthBearerValidatorCallbackHandler"
            oauth[f"{prefix}.sasl.server.callback.handler.class"] = validator
            # A connection ends with its token, as on managed services.
            oauth[f"{prefix}.connections.max.reauth.ms"] = 3_600_000
        oauth |= {
            "sasl.oauthbearer.jwks.endpoint.url": provider.keys_url,
            "sasl.oauthbearer.expected.issuer": provider.issuer,
            "sasl.oauthbearer.expected.audience": OAUTH_AUDIENCE,
            "sasl.oauthbearer.clock.skew.seconds": 0,
        }
    return oauth | {
        # Anyone may do anything, until a rule names the resource. The plain listener always may.
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": KEYSTORE_FILE,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": secure.ca_file,
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.mutual_sasl.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/,DEFAULT",
        "sasl.enabled.mechanisms": ",".join(logins),
        **{
            f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": login
            for listener in _SASL_LISTENERS
            for mechanism, login in logins.items()
        },
    }
