"""Feature encoding: from case states to the array that the networks read."""
