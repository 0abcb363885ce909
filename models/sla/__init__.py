"""Service-level targets: business calendars, each target's clock, and its status."""
