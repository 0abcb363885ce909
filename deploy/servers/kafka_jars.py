"""Apache Kafka's jars, resolved by Maven once for each user."""

import sys
from pathlib import Path

from .cache import cached
from .errors import run
from .programs import require

KAFKA_VERSION = "4.1.2"
LOG4J_VERSION = "2.25.3"

_ARTIFACTS = (
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.logging.log4j", "log4j-core", LOG4J_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", LOG4J_VERSION),
)


def kafka_jars() -> Path:
    """Return the folder of jars, fetching them first if this user has none."""
    return cached(f"kafka-{KAFKA_VERSION}-log4j-{LOG4J_VERSION}", _fetch)


def _fetch(scratch: Path) -> Path:
    maven = require("mvn")
    print(f"Fetching Apache Kafka {KAFKA_VERSION} into {scratch.parent}", file=sys.stderr)
    (scratch / "pom.xml").write_text(_project_file())
    options = ["--batch-mode", "--quiet", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
    run(
        [maven, *options, "dependency:copy-dependencies"],
        cwd=scratch,
        failure="Could not fetch Apache Kafka. Check that Maven can reach Maven Central",
    )
    return scratch / "jars"


def _project_file() -> str:
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, artifact, version in _ARTIFACTS
    )
    return (
        "<project><modelVersion>4.0.0</modelVersion>"
        "<groupId>forecase</groupId><artifactId>kafka-jars</artifactId><version>1</version>"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
