"""Builds Protobuf message types from a schema registry's file descriptors."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto


def load_file(schema: Any, fetch: Callable[[str, int], Any]) -> Any:
    """The schema's file descriptor. `fetch` gets an imported schema by subject and version."""
    pool, added = descriptor_pool.DescriptorPool(), set[str]()

    def add(name: str, registered: Any) -> None:
        added.add(name)
        if registered is None:  # a well-known type, which Confluent's deserializer has loaded
            content = descriptor_pool.Default().FindFileByName(name).serialized_pb
        else:
            content = b64decode(registered.schema_str)
        file = FileDescriptorProto.FromString(content)
        file.name = name
        references = {each.name: each for each in getattr(registered, "references", None) or ()}
        for imported in file.dependency:
            if imported not in added:
                found = references.get(imported)
                add(imported, found and fetch(found.subject, found.version))
        pool.Add(file)

    add("default", schema)
    return pool.FindFileByName("default")


def message_type(file: Any, indexes: Sequence[int]) -> Any:
    """The type that a frame's message indexes pick: one of the file's, then one nested in that."""
    descriptor = file.message_types_by_name[
        FileDescriptorProto.FromString(file.serialized_pb).message_type[indexes[0]].name
    ]
    for index in indexes[1:]:
        descriptor = descriptor.nested_types[index]
    return descriptor
