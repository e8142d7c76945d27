"""Checks a user's JSON Schema, and reduces it to the tree of values that a model is asked for."""

import json
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from pagestream_server.errors import InvalidRequestError

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 32 * 1024, 5, 200
_SCALARS = "string", "number", "integer", "boolean"
# An answer is checked against these. A `pattern` is not among them, since it could run for hours.
_CONSTRAINTS = (
    *("type", "enum", "const", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength"),
)
# A chain of references or alternatives is followed for so many steps.
_MOST_INDIRECTIONS = 20
# These keep a small model from writing on until its context is full.
_LONGEST_STRING, _LONGEST_LIST = 500, 50


def _refuse(fault: str, step: str) -> InvalidRequestError:
    return InvalidRequestError(f"the schema {fault}; {step}")


@dataclass(frozen=True)
class Shape:
    """Describes one value: an object with `properties`, a list with `items`, or else a scalar."""

    type: str
    description: str = ""
    is_date: bool = False
    constraints: dict[str, Any] = field(default_factory=dict)
    properties: dict[str, "Shape"] = field(default_factory=dict)
    items: "Shape | None" = None

    def fault_of(self, value: object) -> str:
        """Return how a scalar breaks the schema, or "" if it does not."""
        error = next(Draft202012Validator(self.constraints).iter_errors(value), None)
        return f"it breaks the schema's {error.validator}" if error else ""

    def for_model(self) -> dict[str, Any]:
        """Return a schema in which any value may be null, so that none has to be made up."""
        if self.type == "object":
            properties = {name: shape.for_model() for name, shape in self.properties.items()}
            closed = {"required": list(properties), "additionalProperties": False}
            return {"type": "object", "properties": properties, **closed}
        if self.items:
            return {"type": "array", "items": self.items.for_model(), "maxItems": _LONGEST_LIST}
        scalar: dict[str, Any] = {"type": self.type}
        if "enum" in self.constraints:
            scalar["enum"] = [value for value in self.constraints["enum"] if value is not None]
        elif self.type == "string":
            scalar["maxLength"] = min(self.constraints.get("maxLength", 1 << 30), _LONGEST_STRING)
        return {"anyOf": [scalar, {"type": "null"}]}

    def outline(self, path: str = "") -> list[str]:
        """Return a line on each value, for the prompt. A grammar tells a model no meanings."""
        kind = "date, as printed" if self.is_date else self.type
        if "enum" in self.constraints:
            kind = f"one of {json.dumps(self.constraints['enum'], ensure_ascii=False)}"
        lines = [f"- {path} ({kind}) {self.description}".rstrip()] if path else []
        for name, shape in self.properties.items():
            lines += shape.outline(f"{path}.{name}" if path else name)
        return lines + (self.items.outline(f"{path}[]") if self.items else [])


class _Reducer:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root, self._values = root, 0

    def _target(self, reference: str) -> Any:
        if not reference.startswith("#"):
            raise _refuse("refers to another file", "put all of it in one")
        target: Any = self._root
        for step in reference.split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if not isinstance(target, dict) or step not in target:
                raise _refuse(f"has nothing at {reference[:80]}", "mend that $ref")
            target = target[step]
        return target

    def _direct(self, node: Any, path: str) -> dict[str, Any]:
        """Follow references, and the alternatives that only make a value optional."""
        for _ in range(_MOST_INDIRECTIONS):
            if not isinstance(node, dict):
                raise _refuse(f"gives no type for {path}", "give it one")
            key = next((k for k in ("$ref", "anyOf", "oneOf", "allOf") if k in node), None)
            if key is None:
                return node
            choices = [self._target(node[key])] if key == "$ref" else node[key]
            choices = [c for c in choices if not isinstance(c, dict) or c.get("type") != "null"]
            if len(choices) != 1 or not isinstance(choices[0], dict):
                raise _refuse(
                    f"gives {path} several types, or none", "give it one, or one and null"
                )
            node = choices[0] | {name: value for name, value in node.items() if name != key}
        raise _refuse(f"refers to itself at {path}", "write that part out")

    def _type(self, node: dict[str, Any], path: str) -> str:
        implied = "object" if "properties" in node else "array" if "items" in node else "string"
        given = node.get("type", implied)
        types = [each for each in ([given] if isinstance(given, str) else given) if each != "null"]
        if len(types) != 1 or types[0] not in ("object", "array", *_SCALARS):
            raise _refuse(f"gives {path} several types, or none", "give it one, or one and null")
        return str(types[0])

    def shape(self, node: Any, path: str, depth: int) -> Shape:
        self._values += bool(depth)
        if depth > MAX_DEPTH:
            raise _refuse(f"is more than {MAX_DEPTH} levels deep at {path}", "flatten it")
        if self._values > MAX_VALUES:
            raise _refuse(f"has more than {MAX_VALUES} values", "ask for fewer at a time")
        node = self._direct(node, path)
        kind, description = self._type(node, path), str(node.get("description", ""))
        if kind == "array":
            items = self.shape(node.get("items", {}), f"{path}[]", depth + 1)
            return Shape(kind, description, items=items)
        if kind != "object":
            constraints = {name: node[name] for name in _CONSTRAINTS if name in node}
            if "const" in node:
                constraints["enum"] = [node["const"]]
            if "type" not in node and "enum" in constraints:
                is_text = any(isinstance(value, str) for value in constraints["enum"])
                kind = "string" if is_text else "number"
            return Shape(kind, description, node.get("format") == "date", constraints)
        if not node.get("properties"):
            raise _refuse(f"names no properties for {path}", "list the fields under `properties`")
        properties = {
            name: self.shape(inner, f"{path}.{name[:40]}" if depth else name[:40], depth + 1)
            for name, inner in node["properties"].items()
        }
        return Shape(kind, description, properties=properties)


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is no number")


def parse(text: str) -> Shape:
    """Return the object that a schema describes. Raises InvalidRequestError for a bad one."""
    if len(text.encode()) > MAX_BYTES:
        raise _refuse(f"is larger than {MAX_BYTES // 1024} KiB", "ask for fewer fields at a time")
    try:
        root = json.loads(text, parse_constant=_no_constant)
        if not isinstance(root, dict):
            raise _refuse("is no JSON object", 'begin it with {"type": "object"')
        dialect = {"$schema": str(root.get("$schema"))}
        validator_for(dialect, default=Draft202012Validator).check_schema(root)
        shape = _Reducer(root).shape(root, "the document", 0)
        # What a reference leads to may lie where the check above does not look.
        _check_constraints(shape)
    except ValueError as error:
        raise _refuse(f"is not JSON ({error})", "mend it") from None
    except RecursionError:
        raise _refuse(f"is more than {MAX_DEPTH} levels deep", "flatten it") from None
    except SchemaError as error:
        place = "/".join(map(str, error.absolute_path))[:80] or "its top"
        raise _refuse(f"is not valid at {place} ({error.message[:120]})", "mend it") from None
    except (TypeError, AttributeError):
        raise _refuse("refers to something that is no schema", "mend its $ref") from None
    if shape.type != "object":
        raise _refuse("describes no object", "list the fields under `properties`")
    return shape


def _check_constraints(shape: Shape) -> None:
    Draft202012Validator.check_schema(shape.constraints)
    for inner in [*shape.properties.values(), *([shape.items] if shape.items else [])]:
        _check_constraints(inner)
