"""The command line with a fault in it: python -m tests.support.faulty_worker FAULT STEP serve ...

The fault strikes once, at that step of the second commit that has something to send.
"""

import signal
import sys
import time

from forecase.cli import main
from forecase.models.networks.inference import Inference
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.stream.state.redis import RedisStore

STEPS = ("prepared", "written", "half sent", "sent", "offsets committed")

# Signals go to the calling thread. One sent to the process lets that thread run on for a while.
FAULTS = {
    "kill": lambda: signal.raise_signal(signal.SIGKILL),
    "freeze": lambda: signal.raise_signal(signal.SIGSTOP),
    "hang": lambda: time.sleep(3_600),
    "raise": lambda: 1 / 0,
}


def program(fault, step="sent"):
    return [sys.executable, "-m", __name__, fault, step]


def inject(fault, step):
    write, send, commit_offsets, clear = (
        RedisStore.write,
        Producer.send,
        Committer._commit_offsets,
        RedisStore.clear_outbox,
    )
    batches = 0

    def reach(here):
        nonlocal step
        if here == step and batches >= 2:
            step = None
            print(f"fault: {fault} when {here}", flush=True)
            FAULTS[fault]()

    def write_(self, changes):
        nonlocal batches
        batches += bool(changes.outbox)
        while step == "prepared" and batches == 2 and self.outbox():
            time.sleep(0.01)  # for the first batch's offsets, without which it may be sent again
        reach("prepared")
        write(self, changes)

    def send_(self, messages):
        reach("written")
        if step == "half sent" and batches == 2:
            half = (len(messages[0].keys) + 1) // 2
            send(
                self,
                [TopicBatch(messages[0].kind, messages[0].keys[:half], messages[0].values[:half])],
            )
            reach("half sent")
        send(self, messages)

    RedisStore.write, Producer.send = write_, send_
    Committer._commit_offsets = lambda self, at: (reach("sent"), commit_offsets(self, at))
    RedisStore.clear_outbox = lambda self, *keys: (reach("offsets committed"), clear(self, *keys))


if __name__ == "__main__":
    fault, step = sys.argv.pop(1), sys.argv.pop(1)
    if fault == "model raises":
        Inference.run = lambda self, features: 1 / 0
    elif fault == "no outbox":
        RedisStore.outbox = lambda self: {}
    else:
        inject(fault, step)
    main()
