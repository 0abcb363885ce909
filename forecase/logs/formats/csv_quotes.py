"""Tells whether delimited text is quoted as RFC 4180 asks.

Arrow lets a stray quote swallow the rows after it, and says nothing. A regular expression finds
one, but takes longer than parsing the file. So this works on masks with a bit for each byte.
"""

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]

# A multiple of 64, and small enough for the masks to stay in the processor's cache.
BLOCK_BYTES = 2**20


def is_strictly_quoted(content: bytes | memoryview, separator: str) -> bool:
    """Whether every quote is closed, and none touches text that is outside quotes.

    >>> [is_strictly_quoted(each, ",") for each in (b'a,"b"",c"', b'a,"b', b'a,"b"c')]
    [True, False, False]
    """
    characters = np.frombuffer(content, np.uint8)
    is_open = False
    for start in range(0, len(characters), BLOCK_BYTES):
        # One byte of the next block shows what touches across their border.
        block = characters[start : start + BLOCK_BYTES + 1]
        quotes = _bits(block == ord('"'))
        values = _bits((block != ord(separator)) & (block != ord("\r")) & (block != ord("\n")))
        inside = ~_odd_so_far(quotes) if is_open else _odd_so_far(quotes)
        bare = values & ~(inside | quotes)
        if (_moved_on(bare) & quotes | _moved_on(quotes) & bare).any():
            return False
        is_open = bool(inside[: BLOCK_BYTES // 64][-1] >> 63)
    return not is_open


def _bits(mask: NDArray[np.bool_]) -> Bits:
    packed = np.packbits(mask, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")


def _odd_so_far(bits: Bits) -> Bits:
    """Set where an odd number of bits lie at or before the place."""
    for shift in 1, 2, 4, 8, 16, 32:
        bits = bits ^ (bits << np.uint64(shift))
    # A word's top bit now tells of the whole word, and -1 is a word of ones.
    bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> 63)
    return bits


def _moved_on(bits: Bits) -> Bits:
    """Each bit at the next byte's place."""
    moved = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> 63
    return moved
