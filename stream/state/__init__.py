"""The state store, in Redis or in memory: cases, timers, offsets and the outbox."""
