class SandboxError(Exception):
    """The sandbox itself failed. That says nothing about the code in it, so it must never become a score."""


class SandboxUnavailable(SandboxError):
    """This machine can't confine code, so only trusted code runs."""
