"""Size limits on logs. Each lies well above real logs, and stops a decompression bomb."""

from forecase.errors import ForecaseError

MIB = 2**20

MAX_BYTES = 4_096 * MIB
MAX_EVENTS = 50_000_000
MAX_COLUMNS = 4_096
MAX_CELL_CHARACTERS = 16 * MIB
MAX_SHEET_CELLS = 50_000_000
MAX_TRACE_BYTES = 128 * MIB

# Real logs unpack to between 5 and 50 times their size, and a bomb to about 1,000 times.
MAX_EXPANSION = 250
EXPANSION_CHECKED_FROM = 64 * MIB


def check_size(source: object, size: int, packed_size: int = 0) -> None:
    """Refuse `size` bytes if they are too many, or too many to have come from `packed_size`."""
    if size > MAX_BYTES:
        raise ForecaseError(
            f"{source} holds more than {MAX_BYTES // MIB:,} MiB, which is the limit. "
            "Export a shorter period or fewer columns."
        )
    if packed_size and size > max(EXPANSION_CHECKED_FROM, packed_size * MAX_EXPANSION):
        raise ForecaseError(
            f"{source} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is a log, unpack it or save it as CSV."
        )


def check_shape(source: object, rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_EVENTS:
        raise ForecaseError(
            f"{source} has more than {MAX_EVENTS:,} events, which is the limit. "
            "Export a shorter period."
        )
    if columns > MAX_COLUMNS:
        raise ForecaseError(
            f"{source} has more than {MAX_COLUMNS:,} columns, which is the limit. Export fewer."
        )
