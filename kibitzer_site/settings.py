"""One set of settings for a laptop and for a team. docs/commands.md lists the variables."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from experiments.errors import InputError
from kibitzer_site import database, home
from kibitzer_site.packages import package_folder

KIBITZER_HOME = home.open_home()
KIBITZER_BROKER_URL = os.environ.get("KIBITZER_BROKER_URL") or "memory://"
KIBITZER_LEASE_SECONDS = int(os.environ.get("KIBITZER_LEASE_SECONDS") or 30)
KIBITZER_URL = (os.environ.get("KIBITZER_URL") or home.last_address(KIBITZER_HOME)).rstrip("/")

_site = urlsplit(KIBITZER_URL)
if _site.scheme not in ("http", "https") or not _site.hostname or _site.path:
    raise InputError(f"KIBITZER_URL must look like https://kibitzer.example.com, with no path, not {KIBITZER_URL}.")

KIBITZER_WEBHOOK_URL = os.environ.get("KIBITZER_WEBHOOK_URL", "").strip()
if KIBITZER_WEBHOOK_URL and not KIBITZER_WEBHOOK_URL.startswith(("https://", "http://")):
    raise InputError("KIBITZER_WEBHOOK_URL must be an address that starts with https:// or http://.")

_database_url = os.environ.get("KIBITZER_DATABASE_URL")
DATABASES = {
    "default": database.postgresql(_database_url)
    if _database_url
    else database.sqlite(home.database_file(KIBITZER_HOME))
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "experiments",
    "experiments.access",
    "coach",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "kibitzer_site.middleware.Safeguards",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "experiments.access.guard.Guard",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "kibitzer_site.urls"
NINJA_PAGINATION_CLASS = "experiments.api.common.Pages"
TIME_ZONE = "UTC"
USE_I18N = False

# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
# ninja is not an installed app because importing it would slow every command down.
_ninja = package_folder("ninja")
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates", _ninja / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "experiments.access.roles.template_context",
                "experiments.access.guard.template_context",
            ],
            "builtins": ["experiments.templatetags.guard"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static", _ninja / "static"]
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "django.contrib.staticfiles.finders.AppDirectoriesFinder",
    "kibitzer_site.plotly_finder.PlotlyFinder",
]
WHITENOISE_USE_FINDERS = True

DEBUG = False
SECRET_KEY = os.environ.get("KIBITZER_SECRET_KEY") or home.secret_key(KIBITZER_HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", _site.hostname]
CSRF_TRUSTED_ORIGINS = [KIBITZER_URL]
CSRF_FAILURE_VIEW = "experiments.access.refusals.csrf_failure"
# Browsers share cookies between the ports of one host, and a developer's other sites use Django's names.
SESSION_COOKIE_NAME = "kibitzer_session"
LOGIN_URL = "access:sign-in"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "access:sign-in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
DATA_UPLOAD_MAX_MEMORY_SIZE = 32_000_000

if _site.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _site.netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_HSTS_PRELOAD = True
    SESSION_COOKIE_SECURE = True
    CSRF_COOKIE_SECURE = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "django.security": {"level": "CRITICAL"},  # The caller is told; a traceback would add nothing.
        "psycopg.pool": {"level": "ERROR"},
    },
}
