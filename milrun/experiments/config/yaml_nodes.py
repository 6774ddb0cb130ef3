"""YAML read as nodes that know their file, line and key, so that every mistake has a place.

The tree is walked on demand and never built: aliases cannot multiply, `no` and `1:5` stay text, `1e-3`
is a number, and a repeated key is an error.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from milrun.core.errors import UserError, suggest
from milrun.methods.settings import checked

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def plain_value(text: str) -> Any:
    """Unquoted text as a number, a truth value, nothing, or itself."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)


def parse(text: str, file: Path) -> YamlNode:
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = f"{error.context or ''} {error.problem}".strip()
        hint = (
            "Indent with spaces, not tabs."
            if "\\t" in problem
            else "Check the indentation, colons and brackets."
        )
        raise UserError(
            f"{file}, line {mark.line + 1 if mark else 1}: not valid YAML: {problem}. {hint}"
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        reason = (
            "it is nested too deeply" if isinstance(error, RecursionError) else str(error).splitlines()[0]
        )
        raise UserError(f"{file} is not valid YAML: {reason}.") from None
    if root is None:
        raise UserError(
            f"{file} is empty. A config needs a dataset and a model; `milrun init` writes examples."
        )
    return YamlNode(root, file, "")


@dataclass(frozen=True)
class YamlNode:
    raw: yaml.Node
    file: Path
    key: str

    def error(self, message: str) -> UserError:
        place = f"{self.file}, line {self.raw.start_mark.line + 1}"
        return UserError(f"{place}, {self.key}: {message}" if self.key else f"{place}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise self.error(str(error)) from None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.raw, yaml.MappingNode)

    @property
    def is_empty(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode) and self.value() is None

    def axis(self) -> list[YamlNode]:
        """The items of a list, or this one value."""
        if not isinstance(self.raw, yaml.SequenceNode):
            return [self]
        if not self.raw.value:
            raise self.error("the list is empty. Give at least one value.")
        return [YamlNode(item, self.file, self.key) for item in self.raw.value]

    def mapping(
        self, valid: Iterable[str] | None = None, required: Iterable[str] = ()
    ) -> dict[str, YamlNode]:
        """The nodes under this one. With `valid`, keys match in any case and others are refused."""
        nodes = {}
        for typed, (key, value) in self._pairs({}).items():
            name = typed if valid is None else typed.lower().replace("-", "_")
            if valid is not None and name not in valid:
                hint = suggest(typed[:60], valid)
                if not value.value and getattr(self.raw, "flow_style", False):
                    hint += " Within braces, a value with a comma needs quotes, as in 'site=A,B'."
                raise key.error(f"'{typed[:60]}' is not a key here. {hint}")
            if name in nodes:
                raise key.error(f"'{typed}' is given twice. Keep one.")
            nodes[name] = YamlNode(value, self.file, f"{self.key}.{name}" if self.key else name)
        if absent := [name for name in required if name not in nodes]:
            raise self.error(f"'{absent[0]}' is missing.")
        return nodes

    def _pairs(self, seen: dict[int, Any]) -> dict[str, tuple[YamlNode, yaml.Node]]:
        """The keys and values, with those that `<<` merges in."""
        if not self.is_mapping:
            raise self.error("expected `key: value` pairs, with a space after each colon.")
        if id(self.raw) in seen:
            return {}
        if len(seen) > 100:
            raise self.error("it merges more than 100 mappings.")
        seen[id(self.raw)] = self
        written: dict[str, tuple[YamlNode, yaml.Node]] = {}
        merged: dict[str, tuple[YamlNode, yaml.Node]] = {}
        for key_node, value in self.raw.value:
            key = YamlNode(key_node, self.file, self.key)
            if key.text() in written:
                raise key.error(f"'{key.text()}' is given twice. Keep one; a list tries several values.")
            if key.text() == "<<":
                for base in YamlNode(value, self.file, self.key).axis():
                    merged = base._pairs(seen) | merged
            else:
                written[key.text()] = (key, value)
        return merged | written

    def text(self) -> str:
        """The value as it was typed, so that a label +1 or a name 007 stays itself."""
        if not isinstance(self.raw, yaml.ScalarNode):
            raise self.error("expected a single value, not a list or `key: value` pairs.")
        if not self.raw.value.strip():
            raise self.error("the value is empty. Give one, or remove the key.")
        return self.raw.value.strip()

    def value(self) -> Any:
        """A number, truth value, text or None; or a flat list or mapping of those."""
        if isinstance(self.raw, yaml.ScalarNode):
            return self.raw.value if self.raw.style else plain_value(self.raw.value)
        items = self.mapping() if self.is_mapping else dict(enumerate(self.axis()))
        if len(items) > 100 or not all(isinstance(item.raw, yaml.ScalarNode) for item in items.values()):
            raise self.error("a value holds at most 100 single values.")
        values = {key: item.value() for key, item in items.items()}
        return values if self.is_mapping else list(values.values())

    def typed(self, annotation: Any) -> Any:
        value = self.value()
        with self.blamed():
            return checked(annotation, value)
