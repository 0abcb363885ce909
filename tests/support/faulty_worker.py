"""The command line with a fault in it: python -m tests.support.faulty_worker FAULT STEP serve ...

The fault strikes once, at that step of the second commit that has something to send.
"""

import signal
import sys
import time

from forecase.cli import main
from forecase.models.networks.inference import Inference
from forecase.stream.checkpoint.outbox import Outbox
from forecase.stream.kafka.producer import Sender, TopicBatch
from forecase.stream.state.redis import RedisStore

STEPS = ("worked out", "committed", "half sent", "sent", "marked")

# Signals go to the calling thread. One sent to the process lets that thread run on for a while.
FAULTS = {
    "kill": lambda: signal.raise_signal(signal.SIGKILL),
    "freeze": lambda: signal.raise_signal(signal.SIGSTOP),
    "hang": lambda: time.sleep(3_600),
    "raise": lambda: 1 / 0,
}


def program(fault, step="sent"):
    return [sys.executable, "-m", __name__, fault, step]


def plant(fault, step):
    commit, send, mark, clear = (
        RedisStore.commit,
        Sender.send,
        Outbox.mark,
        RedisStore.clear_outbox,
    )
    batches = 0

    def reach(here):
        nonlocal step
        if here == step and batches >= 2:
            step = None
            print(f"fault: {fault} when {here}", flush=True)
            FAULTS[fault]()

    def commit_(self, changes):
        nonlocal batches
        batches += bool(changes.outbox)
        while step == "worked out" and batches == 2 and self.outbox():
            time.sleep(0.01)  # for the first batch's mark, without which it may be sent again
        reach("worked out")
        commit(self, changes)

    def send_(self, parcels):
        reach("committed")
        if step == "half sent" and batches == 2:
            half = (len(parcels[0].keys) + 1) // 2
            send(
                self,
                [TopicBatch(parcels[0].kind, parcels[0].keys[:half], parcels[0].values[:half])],
            )
            reach("half sent")
        send(self, parcels)

    RedisStore.commit, Sender.send = commit_, send_
    Outbox.mark = lambda self, marks: (reach("sent"), mark(self, marks))
    RedisStore.clear_outbox = lambda self, key: (reach("marked"), clear(self, key))


if __name__ == "__main__":
    fault, step = sys.argv.pop(1), sys.argv.pop(1)
    if fault == "model raises":
        Inference.run = lambda self, features: 1 / 0
    elif fault == "no outbox":
        RedisStore.outbox = lambda self: {}
    else:
        plant(fault, step)
    main()
