"""All use of Kafka's client libraries: admin, consumers and producers."""
