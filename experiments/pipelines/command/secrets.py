"""Keep the secrets that a program inherits out of its stored output."""

import json
import os
import re

SECRET_NAME = re.compile(r".*_(KEY|TOKEN|SECRET|PASSWORD)|KIBITZER_.*_URL", re.IGNORECASE)
SHORTEST_SECRET = 6  # A value such as "1" or "true" is a switch, and would match all over.


def redact(text: str) -> str:
    names = {}
    for name, value in os.environ.items():
        if SECRET_NAME.fullmatch(name):
            for secret in (value.strip(), *re.findall(r"://[^/:@]*:([^/]+)@", value)):
                if len(secret) >= SHORTEST_SECRET:
                    names[secret] = names[json.dumps(secret)[1:-1]] = name
    for secret in sorted(names, key=len, reverse=True):
        text = text.replace(secret, f"[{names[secret]}]")
    return text
