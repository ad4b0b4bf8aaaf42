import builtins
import json
from dataclasses import dataclass
from typing import Literal, Self, cast, get_args

from .decoding import decode
from .inside import child
from .inside.encoding import TooLarge, encode
from .inside.limits import MAX_MESSAGE

FailureKind = Literal["timeout", "memory", "crash", "too-large", "unsupported", "load"]


@dataclass(frozen=True, slots=True)
class Value:
    encoded: str

    @classmethod
    def of(cls, value: object) -> Self:
        return cls(encode(value))


@dataclass(frozen=True, slots=True)
class Raised:
    """`names` has the exception's class and then its bases."""

    names: tuple[str, ...]
    message: str = ""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def family(self) -> type[BaseException]:
        """The nearest built-in class. Only one counts, so inheriting from all of them gains nothing."""
        return next(filter(None, map(_built_in, self.names)), Exception)

    def is_a(self, name: str) -> bool:
        name = name.rpartition(".")[2]
        wanted = _built_in(name)
        return issubclass(self.family, wanted) if wanted else name in self.names


@dataclass(frozen=True, slots=True)
class Failure:
    kind: FailureKind
    detail: str = ""


Result = Value | Raised | Failure


def read_result(line: bytes) -> Result:
    """A line from the sandbox, where the code under test could have written it."""
    try:
        mark, text = line[:1], line[1:].decode("ascii")
        if mark == child.VALUE:
            decode(text)
            return Value(text)
        match mark, json.loads(text):
            case child.RAISED, [str(message), *names] if names and all(isinstance(name, str) for name in names):
                return Raised(tuple(map(printable, names[:30])), printable(message))
            case child.FAILURE, [str(detail), str(kind)] if kind in get_args(FailureKind):
                return Failure(cast(FailureKind, kind), printable(detail))
    except TooLarge as error:
        return Failure("too-large", str(error))
    except (ValueError, RecursionError):
        pass
    return GARBLED


GARBLED = Failure("crash", "it wrote to the sandbox's own channel")


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:MAX_MESSAGE])


def _built_in(name: str) -> type[BaseException] | None:
    found = vars(builtins).get(name)
    return found if isinstance(found, type) and issubclass(found, BaseException) else None
