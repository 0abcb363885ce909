"""Settings: their groups, and how a flag, a variable, a TOML value or a keyword is parsed."""
