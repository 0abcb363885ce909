"""Whether the reasons of alerts are true. docs/reasons.md has the figures."""
