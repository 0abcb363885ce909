"""The commands that use Kafka: a real broker, or the embedded one."""
