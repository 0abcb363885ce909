"""Compresses MessagePack with LZ4 where it is long. Its first byte then says so."""

import lz4.block

# With its header and Redis's, a case of this size still fits an allocation of 640 bytes.
MAX_PLAIN_BYTES = 624
_COMPRESSED = b"\xc1"  # the one byte that MessagePack never uses


def compress(plain: bytes) -> bytes:
    return plain if len(plain) <= MAX_PLAIN_BYTES else _COMPRESSED + lz4.block.compress(plain)


def decompress(stored: bytes) -> bytes:
    return lz4.block.decompress(stored[1:]) if stored[:1] == _COMPRESSED else stored
