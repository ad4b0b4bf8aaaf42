import errno
import socket

from experiments.errors import InputError

EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def claim_port(host: str, port: int) -> int:
    """The port, once it is known to be free."""
    try:
        with socket.create_server((host, port), family=family_of(host)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is taken. If Kibitzer is running there, `kibitzer login` prints a sign-in link; "
                "otherwise choose another with --port."
            ) from error
        raise InputError(f"Can't listen on {host}, port {port}: {error.strerror}.") from error


def address(host: str, port: int) -> str:
    host = EVERY_INTERFACE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((EVERY_INTERFACE.get(host, host), port), timeout=1).close()
    except OSError:
        return False
    return True
