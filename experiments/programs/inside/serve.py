"""Calls the user's function once for each line of input, and answers each with one line.

Arguments: the line's marker, its limit in bytes, the module, the function and the folders to import from.
The first line holds the prompt files to import it with.
"""

from __future__ import annotations

import asyncio
import dataclasses
import importlib
import inspect
import json
import os
import socket
import stat
import sys
import traceback
from contextlib import suppress
from functools import partial, reduce
from typing import Any

from prompt_files import PromptFiles  # type: ignore[import-not-found]

OUTAGE_STATUS = 75
STARTING = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty"}
SPAWNERS = {"multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver"}  # They raise no audit event.
REACHING_OUT = {"socket.connect", "socket.getaddrinfo", *STARTING}
OUTAGES = {401: "key", 402: "quota", 429: "rate-limit", **dict.fromkeys((500, 502, 503, 504, 529), "overload")}
# By name, since each client library has its own.
LOST_CONNECTION = {
    *("ConnectionError", "ConnectionRefusedError", "ConnectionResetError", "RemoteDisconnected", "gaierror"),
    *("APIConnectionError", "APITimeoutError", "ConnectError", "ConnectTimeout", "ClientConnectorError"),
}


class Server:
    def __init__(self, marker: str, limit: int) -> None:
        self.marker, self.limit, self.pid = marker, limit, os.getpid()
        # The function can neither read our requests nor print into our answers: all that it prints is standard error.
        self.requests, self.answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self.has_reached_out = self.starts_programs = False
        sys.addaudithook(self.notice)
        self.prompt_files = PromptFiles()

    def notice(self, event: str, arguments: object) -> None:
        if event in REACHING_OUT:
            self.has_reached_out = True
            callers = traceback.walk_stack(inspect.currentframe())
            # The vendors' clients ask `platform` about the machine, and that runs `uname`.
            if event in STARTING and all(at.f_globals.get("__name__") != "platform" for at, _ in callers):
                self.starts_programs = True

    def load(self, module: str, name: str, files: object) -> None:
        self.prompt_files.show(files)
        imported: Any = importlib.import_module(module)
        self.function = reduce(getattr, name.split("."), imported)
        self.parameters = list(inspect.signature(self.function).parameters)

    def call(self, arguments: list[Any], offered: dict[str, Any], required: list[str], files: object) -> object:
        if files is not None:
            self.prompt_files.show(files)
        taken = {name: offered[name] for name in [*self.parameters[len(arguments) :], *required] if name in offered}
        value = self.function(*arguments, **taken)
        return self.loop.run_until_complete(value) if inspect.isawaitable(value) else value

    def answer(self, action: Any) -> None:
        result: dict[str, Any]
        try:
            value = json.dumps(action(), default=plain)
            if len(value) > self.limit:
                raise ValueError(f"The result is over the limit of {self.limit:,} bytes.")
            result = {"value": json.loads(value)}
        except SystemExit as error:
            result = {
                "error": f"called exit({error.code!r})",
                "outage": "quota" if error.code == OUTAGE_STATUS else None,
            }
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename == __file__:
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames)
            cause = "".join(traceback.format_exception_only(type(error), error)).strip()[: self.limit // 10]
            result = {"error": f"raised {cause}", "outage": outage_kind(error)}
        if os.getpid() != self.pid:  # The function forked, and the child has returned too.
            os._exit(0)
        self.starts_programs |= any(name in sys.modules for name in SPAWNERS)
        self.has_reached_out = self.has_reached_out or self.starts_programs or has_network_socket()
        result["starts_programs"] = self.starts_programs
        result["offline"] = not self.has_reached_out
        result["prompt_files_read"] = list(self.prompt_files.read)
        self.answers.write(f"\n{self.marker}{json.dumps(result)}\n".encode())
        self.answers.flush()


def plain(value: Any) -> object:
    """What JSON has no form for: mappings, dataclasses, pydantic's models and NumPy's numbers."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    for method in ("model_dump", "tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "keys"):
        return dict(value)
    raise TypeError(f"The result holds a {type(value).__name__}, which can't be written as JSON.")


def outage_kind(error: BaseException) -> str | None:
    for cause in (error, error.__cause__, getattr(error, "reason", None)):
        for holder in (cause, getattr(cause, "response", None)):
            for name in ("status_code", "status", "code"):
                status = getattr(holder, name, None)
                if isinstance(status, int) and status in OUTAGES:
                    return OUTAGES[status]
        if type(cause).__name__ in LOST_CONNECTION:
            return "connection"
    return None


def has_network_socket() -> bool:
    """Compiled clients, such as gRPC's, connect without an audit event, but they keep the connection open."""
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode) and not is_local(descriptor):
                return True
    return False


def is_local(descriptor: int) -> bool:
    # A default timeout would make the probe switch the socket to non-blocking.
    was_blocking = os.get_blocking(descriptor)
    with socket.socket(fileno=os.dup(descriptor)) as probe:
        os.set_blocking(descriptor, was_blocking)
        return probe.family == socket.AF_UNIX


def main() -> None:
    marker, limit, module, name, *roots = sys.argv[1:]
    sys.path[:] = [*roots, *(place for place in sys.path if place != os.path.dirname(__file__))]  # noqa: PTH120
    del sys.argv[1:], sys.modules["prompt_files"]  # The user may have a module of that name.
    server = Server(marker, int(limit))
    server.answer(partial(server.load, module, name, json.loads(server.requests.readline())))
    for line in server.requests:
        server.answer(partial(server.call, *json.loads(line)))


if __name__ == "__main__":
    main()
