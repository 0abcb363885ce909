"""Names the log formats that are not read, so that nobody looks for a mistake in the file."""

from forecase.errors import ForecaseError


def mxml(source: object) -> ForecaseError:
    return ForecaseError(f"{source} is MXML, which is not read. Export it as XES, as ProM can.")


def ocel(source: object) -> ForecaseError:
    return ForecaseError(
        f"{source} is an object-centric log (OCEL), which has no single case id. Flatten it by "
        "one object type, and export that as CSV or XES."
    )
