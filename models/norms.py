"""What was usual among the training cases. A reason sets one case against these norms."""

import msgspec


class Norms(msgspec.Struct, frozen=True):
    """Medians, with durations in plain seconds. A model of registry format 1 has none."""

    # For each of the model's steps: how old a case is as it happens, and how often a case has it.
    ages: list[float] = []
    repeats: list[int] = []
    duration: float = 0.0  # of a whole case
    # The same by each attribute's value, and by the key of a resource that had a hand in it.
    durations_by_value: dict[str, dict[str, float]] = {}
    durations_by_resource: dict[int, float] = {}
    numbers: dict[str, float] = {}  # the value of each attribute that is a number
    sent_allowance: float | None = None  # from a case's start to the deadline that it was sent
    # For each attribute that decides a time allowed: how many cases had each value.
    cases_by_value: dict[str, dict[str, int]] = {}
