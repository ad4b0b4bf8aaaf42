"""Seatbelt. Written from its documentation and never run; the self-check decides whether it is relied on."""

import ctypes
import json
from collections.abc import Callable, Iterable


def profile(readable: Iterable[str], listable: Iterable[str]) -> str:
    places = [f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in readable]
    places += [f"(literal {json.dumps(path, ensure_ascii=False)})" for path in listable]
    return f"(version 1) (deny default) (allow file-read-metadata) (allow file-read* {' '.join(places)})"


def prepare(readable: Iterable[str], listable: Iterable[str]) -> Callable[[], None]:
    """Returns the step that confines a child."""
    sandbox_init = ctypes.CDLL(None).sandbox_init
    sandbox_init.argtypes = [ctypes.c_char_p, ctypes.c_uint64, ctypes.POINTER(ctypes.c_char_p)]
    rules = profile(readable, listable).encode()

    def confine_child() -> None:
        error = ctypes.c_char_p()
        if sandbox_init(rules, 0, ctypes.byref(error)):
            raise OSError(f"Seatbelt refused the profile: {error.value!r}")

    return confine_child
