"""Tunes the garbage collector and glibc's allocator for large, short-lived batches."""

import gc

# The largest block by which glibc still adjusts its thresholds is 32 MB.
LARGE_BLOCK_BYTES = 31 * 2**20


def tune_for_batches() -> None:
    gc.set_threshold(50_000)  # events and predictions come in millions, and hold no cycles
    # Once glibc has freed a block this large, it keeps twice as much in hand (see mallopt(3)).
    # Otherwise it returns each batch's buffers to the kernel, and faults them in again.
    bytes(LARGE_BLOCK_BYTES)
