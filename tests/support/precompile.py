"""Has the loops compiled before the tests, whose processes would otherwise each do it at once."""

from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.stream.worker.warm_up import warm_up
from forecase.train.pipeline import train_model
from tests.support import desk

if __name__ == "__main__":
    recipe = Recipe(desk.RULES, outcomes=("escalated=Escalate",))
    warm_up(Monitor(train_model(desk.desk_events(60, finish=False), recipe, "cpu").model))
