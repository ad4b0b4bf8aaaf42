import hashlib
import json


def digest(value: object) -> str:
    """A stable name for JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]
