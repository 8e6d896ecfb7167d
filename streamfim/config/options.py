"""How a setting is declared. One declaration gives its flag, variable, file key, keyword and docs."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from streamfim.core.errors import InputError, SettingError

Group = TypeVar("Group")
Parser = Callable[[Any], Any]
_LISTED = 25


class Option(NamedTuple):
    name: str
    metavar: str  # "" for a switch
    help: str
    parse: Parser
    repeated: bool
    default: Any  # as a user would write it

    @property
    def flag(self) -> str:
        return "--" + self.name.rstrip("_").replace("_", "-")

    def value(self, raw: Any) -> Any:
        try:
            if not self.repeated:
                if isinstance(raw, list | dict):
                    raise ValueError("give one value, not several")
                return None if raw is None else self.parse(raw)
            if isinstance(raw, Mapping):
                raw = [f"{name}={str(one).lower() if isinstance(one, bool) else one}" for name, one in raw.items()]
            values = raw if isinstance(raw, list | tuple | set | frozenset) else [] if raw is None else [raw]
            parsed = [self.parse(value) for value in values]
            # A parser returns a list where one value holds several, as "a,b" does.
            return tuple(one for value in parsed for one in (value if isinstance(value, list) else [value]))
        except (ValueError, TypeError, ArithmeticError) as error:
            raise SettingError(self.flag, str(error)) from None


def setting(metavar: str, help: str, parse: Parser = str, default: Any = None, repeated: bool = False) -> Any:
    """A field of a settings dataclass. `parse` raises ValueError with the reason for a bad value."""
    option = Option("", metavar, help, parse, repeated, default)
    return dataclasses.field(default=option.value(default), metadata={"option": option})


def switch(help: str) -> Any:
    return setting("", help, boolean, False)


def options_of(group: type[Any]) -> list[Option]:
    return [field.metadata["option"]._replace(name=field.name) for field in dataclasses.fields(group)]


def build(group: type[Group], raw: Mapping[str, Any]) -> Group:
    """The group's settings from the raw values that belong to it. None stands for the default."""
    given = [option for option in options_of(group) if raw.get(option.name) is not None]
    return group(**{option.name: option.value(raw[option.name]) for option in given})


def refuse_unknown(names: Iterable[str], known: Iterable[str], kind: str = "setting") -> None:
    known = sorted(known)
    for name in names:
        if name not in known:
            same = [one for one in known if one.casefold() == name.casefold()]
            close = same or difflib.get_close_matches(name, known, 1)
            listed = ", ".join(known[:_LISTED]) + ", …" * (len(known) > _LISTED)
            hint = f"did you mean {close[0]!r}?" if close else f"there are: {listed}"
            raise InputError(f"there is no {kind} named {name!r}; {hint}")


def boolean(raw: Any) -> bool:
    if not isinstance(raw, bool):
        raise ValueError(f"{raw!r} is neither true nor false")
    return raw


def choice(*choices: str) -> Parser:
    def parse(raw: Any) -> str:
        word = str(raw).strip().lower()
        if word not in choices:
            raise ValueError(f"{raw!r} is not one of {', '.join(choices)}")
        return word

    return parse


def comma_separated(parse: Parser = str) -> Parser:
    def parse_each(raw: Any) -> list[Any]:
        parts = [part.strip() for part in raw.split(",") if part.strip()] if isinstance(raw, str) else [raw]
        return [parse(part) for part in parts]

    return parse_each


def whole_number(minimum: int) -> Parser:
    def parse(raw: Any) -> int:
        digits = str(raw).strip().replace("_", "")
        if not digits.isdecimal() or not minimum <= int(digits) < 2**62:
            raise ValueError(f"{raw!r} is not a whole number of at least {minimum}")
        return int(digits)

    return parse


def assignment(raw: Any) -> tuple[str, str]:
    name, equals, value = str(raw).partition("=")
    if not equals or not name.strip():
        raise ValueError("write it as NAME=VALUE")
    return name.strip(), value.strip()
