"""Avro, Protobuf and JSON Schema messages, whose schemas are in a schema registry."""
