"""The site's settings on a throwaway home. KIBITZER_TEST_DATABASE_URL and KIBITZER_TEST_BROKER_URL name services."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="kibitzer-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ.update(
    KIBITZER_HOME=_home,
    KIBITZER_DATABASE_URL=os.environ.get("KIBITZER_TEST_DATABASE_URL", ""),
    KIBITZER_BROKER_URL=os.environ.get("KIBITZER_TEST_BROKER_URL", ""),
    KIBITZER_URL="",
    KIBITZER_WEBHOOK_URL="",
)

from kibitzer_site.settings import *  # noqa: E402, F403
from kibitzer_site.settings import DATABASES  # noqa: E402

# A process that a test starts gets a database of its own, never the one that was only lent to us.
os.environ.update(KIBITZER_DATABASE_URL="", KIBITZER_BROKER_URL="")

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}  # A file, so that threads share it.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    DATABASES["default"]["CONN_MAX_AGE"] = 0

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise every test client lists the static files.
