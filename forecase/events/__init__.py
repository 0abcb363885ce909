"""Events and the other messages on the topics: their schemas, decoding and encoding."""
