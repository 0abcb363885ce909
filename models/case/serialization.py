"""A case as the bytes that a store keeps: MessagePack, compressed with LZ4 if that is long."""

import lz4.block
import msgspec

from forecase.models.case.state import Case

# With its header and Redis's, a state of this size still fits an allocation of 640 bytes.
MAX_PLAIN_BYTES = 624
_COMPRESSED = b"\xc1"  # the one byte that MessagePack never uses

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Case).decode


def encode_case(case: Case) -> bytes:
    plain = _encode(case)
    return plain if len(plain) <= MAX_PLAIN_BYTES else _COMPRESSED + lz4.block.compress(plain)


def decode_case(stored: bytes) -> Case:
    return _decode(lz4.block.decompress(stored[1:]) if stored[:1] == _COMPRESSED else stored)
