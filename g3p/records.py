"""What g3p stores: immutable records that msgspec checks, in JSON files that carry a version."""

import dataclasses
import json
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, dataclass_transform

import msgspec

from g3p.errors import LaterVersionError, ModelError

Document = dict[str, Any]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]  # such limits are checked as a file is read
_Frozen = TypeVar("_Frozen")
_Stored = TypeVar("_Stored", bound="Record")
_fields = cache(msgspec.structs.fields)


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A frozen value, which may be stored. One of a union names itself: `class And(Record, tag="and")`."""

    def fault(self) -> str | None:
        """What is wrong with it beyond the types of its fields. Its parts are taken to be sound."""
        return None


def replace(value: _Frozen, /, **changes: Any) -> _Frozen:
    """A copy of a record or a dataclass with some fields changed: `copy.replace`, before Python 3.13."""
    copier: Any = msgspec.structs.replace if isinstance(value, Record) else dataclasses.replace
    return copier(value, **changes)


def encode(value: Any) -> Any:
    """The value as JSON's dicts, lists and scalars. Equal records give equal JSON."""
    if isinstance(value, tuple | list):
        return list(map(encode, value))
    if not isinstance(value, Record):
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda scalar: scalar.item()))
    config = value.__struct_config__
    return ({config.tag_field: config.tag} if config.tag else {}) | {
        field.encode_name: encode(getattr(value, field.name))
        for field in _fields(type(value))
        # msgspec would omit only the very object that is the default, and not a copy of it.
        if not (config.omit_defaults and getattr(value, field.name) == _default(field))
    }


def _default(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def sound(record: _Stored, error: type[Exception]) -> _Stored:
    """The record, unless it has a fault."""
    if problem := record.fault():
        raise error(problem)
    return record


def decode(document: Any, kind: Any) -> Any:
    """The value of type `kind` that some JSON describes, or a `ModelError` that says where it is wrong."""
    try:
        json.dumps(document, ensure_ascii=False, default=str).encode()
        value = msgspec.convert(document, kind)
        _check(value, "$")
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at ")
        raise _error(place.strip("`") or "$", f"{problem}.") from None
    except UnicodeError:
        raise ModelError("It holds an escape that is no character.") from None
    except RecursionError:
        raise ModelError("It is nested too deeply.") from None
    return value


def _check(value: Any, place: str) -> None:
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        raise _error(place, "The number is too large, or is not finite.")
    if isinstance(value, tuple):
        for index, each in enumerate(value):
            _check(each, f"{place}[{index}]")
    if isinstance(value, Record):
        for name in value.__struct_fields__:
            _check(getattr(value, name), f"{place}.{name}")
        if problem := value.fault():
            raise _error(place, problem)


def _error(place: str, problem: str) -> ModelError:
    return ModelError(problem if place == "$" else f"At {place}: {problem}")


class Format(Record):
    """A kind of file. The first migration takes a document from version 1 to 2, and so on."""

    name: str
    migrations: tuple[Callable[[Document], Document], ...] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def text(self, document: Document, indent: int | None = 1) -> str:
        stamped = {"format": self.name, "version": self.version} | document
        return json.dumps(stamped, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"

    def read(self, content: bytes) -> Document:
        """A file's keys, other than `format` and `version`, as today's version has them."""
        try:
            document = json.loads(content, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise ModelError(f"It is damaged, or is not JSON: {error}.") from None
        if not isinstance(document, dict) or document.pop("format", None) != self.name:
            raise ModelError(f'It is not a {self.name.replace("-", " ")}: it lacks "format": "{self.name}".')
        if type(version := document.pop("version", None)) is not int or version < 1:
            raise ModelError("Its format version is missing or damaged.")
        if version > self.version:
            raise LaterVersionError(
                f"It has format version {version}, and this g3p reads up to {self.version}. Upgrade g3p."
            )
        try:
            for migrate in self.migrations[version - 1 :]:
                document = migrate(document)
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            raise ModelError(f"It is damaged: it is not laid out as version {version} is.") from None
        return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    if len(merged := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is repeated")
    return merged
