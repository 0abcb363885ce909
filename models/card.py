"""The model card: a version's settings, calibration and scores. Reading it needs no torch."""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, repeat

import msgspec

from forecase.config.settings import Rules
from forecase.errors import ForecaseError

Scores = dict[str, float | None]

SCORE_TITLES = {
    "next_activity_accuracy": "next activity, accuracy",
    "next_time_mae_days": "next event, mean error in days",
    "remaining_mae_days": "remaining time, mean error in days",
    "remaining_80_coverage": "remaining time within p10 to p90",
    "outcome_brier": "outcomes, Brier score",
    "outcome_calibration_error": "outcomes, calibration error",
    "risk_auc": "deadline risk, AUC",
    "risk_brier": "deadline risk, Brier score",
    "risk_calibration_error": "deadline risk, calibration error",
}


def shown_scores(scores: Scores, risk: bool) -> list[str]:
    """The names of the scores of the `risk`, or else of all others that this model has."""
    names = (each for each in SCORE_TITLES if each in scores or not each.startswith("outcome"))
    return [each for each in names if each.startswith("risk") == risk]


def new_version() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M}-{secrets.token_hex(2)}"


def show_score(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1%}" if name.endswith(("accuracy", "coverage")) else f"{value:.3f}"


class Calibration(msgspec.Struct, frozen=True):
    """For evenly spaced claimed levels, the share of held-out outcomes that fell within them."""

    gap: list[float] = msgspec.field(default_factory=lambda: [0.0, 1.0])
    remaining: list[float] = msgspec.field(default_factory=lambda: [0.0, 1.0])
    clocks: list[list[float]] = []
    lookup_weight: float = 0.0  # the lookup table's share in the chances of outcomes

    def of_clocks(self) -> Iterator[list[float]]:
        """Without end: a clock that has not been calibrated is taken at its word."""
        return chain(self.clocks, repeat([0.0, 1.0]))


class Recipe(msgspec.Struct, frozen=True):
    """The settings that a model was trained with. Retraining keeps all but `all_finished`."""

    rules: Rules = Rules()
    attributes: tuple[str, ...] = ()
    all_finished: bool = False
    seed: int = 0
    model: str = "default"
    paper: bool = False  # the paper's own settings
    clusters: tuple[str, int] | None = None  # the method, and how many
    pretrained: str | None = None  # a name or folder of XLNet weights
    outcomes: tuple[str, ...] = ()  # NAME=ACTIVITY

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "rules", self.rules.over(Rules()))  # drops cleared ones


class Comparison(msgspec.Struct, frozen=True):
    """How a retrained version did against the then current one, on cases new to both."""

    rival: str
    cases: int
    scores: Scores
    rival_scores: Scores
    error_ratio: float
    won: bool


class Card(msgspec.Struct, frozen=True):
    """What is recorded of a model version beside its weights."""

    version: str
    trained_at: datetime
    recipe: Recipe
    # How many cases were taken as finished, open or partial, by the reason.
    cases: dict[str, int]
    events: int
    log_ends: datetime
    ends_are_named: bool
    typical_duration: float
    calibration: Calibration = msgspec.field(default_factory=Calibration)
    scores: Scores = {}
    lookup_scores: Scores = {}
    contest: Comparison | None = None
    target_scores: dict[str, Scores] = {}  # of each SLA target's risk
    ends: dict[str, int] = {}  # how many finished cases had each step as their last
    leaks: dict[str, str] = {}  # what each attribute that was flagged gives away
    # For each group of inputs, the share by which shuffling it raises the error of the time left.
    importance: dict[str, float] = {}
    recalibrated_from: str | None = None  # the version whose weights and scores it has
    # Of the key of its resources' pseudonyms: "" if they are names, and None if it had none.
    pseudonym_key_id: str | None = ""

    def check_pseudonym_key(self, key_id: str) -> None:
        """Under another key it would know no resource, and with none, names would be stored."""
        if self.pseudonym_key_id in (None, key_id) or self.recipe.rules.no_resources:
            return
        if not self.pseudonym_key_id:
            raise ForecaseError(
                f"Model {self.version} was trained on resources' names, and --pseudonym-key is "
                "given. Train again with the key, and make that version current."
            )
        raise ForecaseError(
            f"Model {self.version} was trained on pseudonyms, and "
            f"{'this is another key' if key_id else 'no key is given'}. Set FORECASE_PSEUDONYM_KEY "
            "to the key that it was trained with."
        )
