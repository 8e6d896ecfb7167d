"""How a setting is declared, and how a group of settings is built from what the user wrote.

A group is a frozen dataclass whose fields are made by `setting` or `switch`. That one declaration gives a setting its
flag, its environment variable, its key in the settings file, its Python keyword and its line in the docs.
"""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

from streamfim.config import parsers
from streamfim.config.parsers import Parser
from streamfim.core.errors import InputError, SettingError

RawSettings = Mapping[str, Any]  # values by setting name, as the user wrote them and not yet parsed
_MAX_NAMES_IN_HINT = 25


class Option(NamedTuple):
    """The declaration of one setting."""

    name: str  # the Python name; one that is a Python keyword ends in an underscore, as `from_` does
    metavar: str  # what stands for the value in the help; "" for a switch
    help: str
    parse: Parser
    repeated: bool
    default: Any  # as a user would write it

    @property
    def key(self) -> str:
        """The setting's key in the settings file."""
        return self.name.rstrip("_")

    @property
    def flag(self) -> str:
        """The setting's flag on the command line."""
        return "--" + self.key.replace("_", "-")

    @property
    def is_switch(self) -> bool:
        """Whether the flag stands alone, with no value after it."""
        return not self.metavar

    def value(self, raw: Any) -> Any:
        """Parse what the user wrote. A repeated setting gives a tuple. Raises SettingError for a bad value."""
        try:
            return self._parse_repeated(raw) if self.repeated else self._parse_single(raw)
        except (ValueError, TypeError, ArithmeticError) as error:
            raise SettingError(self.flag, str(error)) from None

    def _parse_single(self, raw: Any) -> Any:
        if isinstance(raw, list | dict):
            raise ValueError("give one value, not several")
        return None if raw is None else self.parse(raw)

    def _parse_repeated(self, raw: Any) -> tuple[Any, ...]:
        values = []
        for written in _as_list(raw):
            parsed = self.parse(written)
            if isinstance(parsed, list):  # one value that holds several, as "a,b" does
                values.extend(parsed)
            else:
                values.append(parsed)
        return tuple(values)


def _as_list(raw: Any) -> list[Any]:
    """The separate values of a repeated setting. Each entry of a mapping becomes the text NAME=VALUE."""
    if raw is None:
        return []
    if isinstance(raw, Mapping):
        return [f"{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in raw.items()]
    if isinstance(raw, list | tuple | set | frozenset):
        return list(raw)
    return [raw]


@dataclasses.dataclass(frozen=True)
class SettingsGroup:
    """The base of each dataclass of settings that belong together."""

    title: ClassVar[str]  # the group's heading in `--help` and in docs/settings.md


Group = TypeVar("Group", bound=SettingsGroup)


def setting(metavar: str, help: str, parse: Parser = str, *, default: Any = None, repeated: bool = False) -> Any:
    """Declare a field of a settings group. `default` is written as a user would write it."""
    option = Option(name="", metavar=metavar, help=help, parse=parse, repeated=repeated, default=default)
    return dataclasses.field(default=option.value(default), metadata={"option": option})


def choice_setting(choices: str, help: str, *, default: str | None = None) -> Any:
    """Declare a setting that takes one of a few words. `choices` lists them as the help does: "event|wall"."""
    return setting(choices, help, parsers.choice(*choices.split("|")), default=default)


def switch(help: str) -> Any:
    """Declare a setting that is off unless it is given."""
    return setting("", help, parsers.boolean, default=False)


def options_of(group: type[SettingsGroup]) -> list[Option]:
    """The declarations of a group's settings, in their order in the class."""
    return [field.metadata["option"]._replace(name=field.name) for field in dataclasses.fields(group) if field.metadata]


def build(group: type[Group], raw: RawSettings) -> Group:
    """Build a group from the raw values that belong to it, ignoring the others. None stands for the default.

    Raises SettingError for a bad value, and InputError for values that contradict each other.
    """
    given = [option for option in options_of(group) if raw.get(option.name) is not None]
    values = {option.name: option.value(raw[option.name]) for option in given}
    return group(**values)


def refuse_unknown(names: Iterable[str], known: Iterable[str], kind: str = "setting") -> None:
    """Raise InputError, with a hint, for the first of `names` that is not known. `kind` is the message's noun."""
    known = sorted(known)
    for name in names:
        if name not in known:
            raise InputError(f"there is no {kind} named {name!r}; {_hint_for(name, known)}")


def _hint_for(name: str, known: list[str]) -> str:
    """Suggest the known name that was probably meant, or else list the known names."""
    in_other_case = [candidate for candidate in known if candidate.casefold() == name.casefold()]
    close_matches = in_other_case or difflib.get_close_matches(name, known, 1)
    if close_matches:
        return f"did you mean {close_matches[0]!r}?"
    listed = ", ".join(known[:_MAX_NAMES_IN_HINT])
    if len(known) > _MAX_NAMES_IN_HINT:
        listed += ", …"
    return f"there are: {listed}"
