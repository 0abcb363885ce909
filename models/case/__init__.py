"""A case's bounded state, and how an event updates it."""
