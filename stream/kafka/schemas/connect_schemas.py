"""Translates Avro, JSON and Protobuf schemas into Connect's, as far as logical types need."""

from typing import Any

ConnectSchema = dict[str, Any]


def from_avro(schema: Any, named: dict[str, ConnectSchema]) -> ConnectSchema:
    """`named` gathers the records, as a later field may give only a record's name."""
    if isinstance(schema, list):
        return _optional([from_avro(each, named) for each in schema if each != "null"])
    if isinstance(schema, str):
        return named.get(schema.rpartition(".")[2], {})
    if schema["type"] == "array":
        return {"items": from_avro(schema["items"], named)}
    if schema["type"] != "record":
        # The deserializer has applied Avro's own logical types.
        return {} if "logicalType" in schema else _logical_type(schema, "connect.name")
    record = named[schema["name"].rpartition(".")[2]] = _logical_type(schema, "connect.name")
    record["fields"] = fields = list[ConnectSchema]()
    fields += (
        from_avro(each["type"], named) | {"field": each["name"]} for each in schema["fields"]
    )
    return record


def from_json_schema(schema: Any) -> ConnectSchema:
    if not isinstance(schema, dict):
        return {}
    if choices := schema.get("oneOf"):
        return _optional([from_json_schema(each) for each in choices if each != {"type": "null"}])
    properties = schema.get("properties", {})
    return _logical_type(schema, "title") | {
        "items": from_json_schema(schema.get("items")),
        "fields": [from_json_schema(each) | {"field": name} for name, each in properties.items()],
    }


def from_protobuf(message: Any, named: dict[str, ConnectSchema]) -> ConnectSchema:
    if message is None:
        return {}
    if message.full_name not in named:
        fields = list[ConnectSchema]()
        named[message.full_name] = {"name": message.full_name, "fields": fields}
        for field in message.fields:
            own = from_protobuf(field.message_type, named)
            fields.append(own | {"field": field.name, "items": own})
    return named[message.full_name]


def _logical_type(schema: dict[str, Any], name_key: str) -> ConnectSchema:
    return {"name": schema.get(name_key), "parameters": schema.get("connect.parameters")}


def _optional(choices: list[ConnectSchema]) -> ConnectSchema:
    return choices[0] if len(choices) == 1 else {}
