"""Values against a pattern's types."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from callsieve.syntax import nodes
from callsieve.syntax.nodes import Type

_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_PLAINEST: dict[str, Any] = {"string": "", "tool": "", "number": 0, "integer": 0, "boolean": False, "object": {}}


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def fits(value: Any, type_: Type | None, offered: Container[str] | None) -> bool:
    if type_ is None:
        return True
    if isinstance(type_, nodes.OneOf):
        return any(fits(value, member, offered) for member in type_.members)
    if isinstance(type_, nodes.Constant):
        return bool(value == type_.text)
    kind = type_name(value)
    if isinstance(type_, nodes.Scalar):
        if type_.name == "tool":
            return kind == "string" and (offered is None or value in offered)
        return type_.name in ("any", kind) or (type_.name, kind) == ("number", "integer")
    if isinstance(type_, nodes.ArrayOf):
        return kind == "array" and len(value) >= type_.filled and all(fits(item, type_.item, offered) for item in value)
    if isinstance(type_, nodes.MapOf):
        return kind == "object" and all(fits(item, type_.value, offered) for item in value.values())
    return kind == "object" and _fits_record(value, type_, offered)


def _fits_record(value: dict[str, Any], record: nodes.Record, offered: Container[str] | None) -> bool:
    declared = 0
    for field in record.fields:
        present = [value[name] for name in field.names if name in value]
        declared += len(present)
        if len(present) > 1 or not (present or field.optional):
            return False
        if present and (present[0] is None if field.type is None else not fits(present[0], field.type, offered)):
            return False
    return not record.closed or declared == len(value)


def plainest(type_: Type | None) -> Any:
    """A value for a field that a call says nothing about."""
    member = nodes.Scalar("string") if type_ is None else nodes.members(type_)[0]
    if isinstance(member, nodes.Scalar):
        return _PLAINEST.get(member.name)
    if isinstance(member, nodes.Constant):
        return member.text
    if isinstance(member, nodes.ArrayOf):
        return [plainest(member.item)] * member.filled
    fields = member.fields if isinstance(member, nodes.Record) else ()
    return {field.names[0]: plainest(field.type) for field in fields if not field.optional}
