"""The list of erased cases in Kafka, and where such a case remains."""
