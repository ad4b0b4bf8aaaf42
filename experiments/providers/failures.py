"""What a provider's error means. Only a fault of the one request may become a score; all else is an outage."""

import re
import time
from collections.abc import Mapping

from experiments.providers.base import LIMIT_OPTIONS, Outage, OutageKind, Request, RequestRejected
from experiments.providers.environment import Endpoint
from experiments.providers.reset_times import reset_time

# Throttling messages link to billing and quota pages, so those words alone prove nothing.
SPENT = re.compile(
    r"insufficient[_ ](quota|credit|balance|fund)|credit[_ ]balance|(spend|usage)[_ ]limit|billing_(error|hard|not)"
    r"|hit your [\w -]*limit|(weekly|session|hour) limit reached|out of (extra usage|credits)|budget.{0,12}exceeded",
    re.IGNORECASE,
)
MAYBE_SPENT = re.compile(r"exceeded your current quota|quota exceeded", re.IGNORECASE)
DAILY = re.compile(r"per[ _-]?day|daily (\w+ )?(limit|quota)", re.IGNORECASE)
NO_CAPACITY = re.compile(r"resource[ _]unavailable|\bflex\b", re.IGNORECASE)
TOO_LONG = re.compile(
    r"context[_ ](length|size|window|limit)|(prompt|input|request) (is )?too (long|large)|request_too_large"
    r"|string_above_max_length|input (token count|length).{0,30}exceeds|reduce the length",
    re.IGNORECASE,
)
UNWELCOME = re.compile(
    r"content[_ ](filter|policy|management)|invalid_prompt|input was flagged|non-(empty|whitespace)"
    r"|content exists risk|(cyber|bio|misalignment)_policy|data_inspection_failed",
    re.IGNORECASE,
)
TOKEN_LIMIT = re.compile(r"(?:context (?:length|size|window|limit)(?: is| of only| of)?|Limit):? \(?(\d[\d,]{0,11})")
BAD_KEY = re.compile(r"api[_ -]?key|authentication_error|not logged in|/login", re.IGNORECASE)
NO_ACCESS = re.compile(r"permission|access|forbidden|not (allowed|authorized)|country|region", re.IGNORECASE)
# A setting that was translated is refused under another name than the person gave it.
UNSUPPORTED_SETTING = re.compile(
    r"(unsupported|unknown) parameter|unrecognized request argument|output_config|reasoning\.effort|text\.format"
    r"|does not support (the )?(think|tool|effort|reasoning|structured|output format)",
    re.IGNORECASE,
)
UNKNOWN_MODEL = re.compile(r"(invalid|unknown|not a valid) model|model[ _](not[ _]found|not exist)", re.IGNORECASE)
IF_MISTYPED = "If the name is mistyped, correct it in the experiment file or with `kibitzer models`, and run again."
LONGEST_THROTTLE = 300
HOUR = 3600
TURNED_AWAY = (501, 503, 529)  # Any other failure of a server may come after the model has done its work.


def failure(
    source: str, endpoint: Endpoint, request: Request, status: int, message: str, headers: Mapping[str, str]
) -> Outage | RequestRejected:
    now = time.time()
    gist = message[:4000]
    retry_at = reset_time(headers, gist, now)
    kind = _outage_kind(status, gist, request, None if retry_at is None else retry_at - now)
    shown = f"{source}: {endpoint.quote(message)}"
    if kind is None:
        return RequestRejected(shown)
    if kind == "model" and (setting := _setting_named(gist, request)):
        shown = f"{shown.rstrip('.')}. Kibitzer never drops a setting, so remove or change {setting} in the experiment."
    elif kind == "model" and (status == 404 or UNKNOWN_MODEL.search(gist)):
        shown = f"{shown.rstrip('.')}. {IF_MISTYPED}"
    # A daily quota may come with the short delay of a limit per minute, which says nothing of when it returns.
    if kind == "quota" and DAILY.search(gist) and (retry_at is None or retry_at < now + LONGEST_THROTTLE):
        retry_at = (now // HOUR + 1) * HOUR + 60  # Midnight, in some time zone.
    maybe_billed = status in (408, 499) or (status >= 500 and status not in TURNED_AWAY)
    return Outage(kind, shown, None if kind in ("key", "model") else retry_at, maybe_billed=maybe_billed)


def _outage_kind(status: int, message: str, request: Request, wait: float | None) -> OutageKind | None:
    """None where the provider would take other requests, only not this one."""
    if status == 402 or (status < 500 and SPENT.search(message) and "not your usage limit" not in message):
        return "quota"
    # OpenAI answers 429 to a request that is larger than a whole minute's allowance, and no wait would help it.
    never_fits = status == 413 or (status == 429 and "Request too large" in message)
    if never_fits or (status in (400, 422, 500) and TOO_LONG.search(message)):
        limit = TOKEN_LIMIT.search(message)
        no_prompt_fits = limit is not None and request.limit >= int(limit[1].replace(",", ""))
        return "model" if no_prompt_fits else None
    if status in (400, 403, 422) and UNWELCOME.search(message):
        return None
    if status == 498 or (status == 429 and NO_CAPACITY.search(message) and not DAILY.search(message)):
        return "capacity"
    if status == 429:
        is_spent = bool(MAYBE_SPENT.search(message)) if wait is None else wait > LONGEST_THROTTLE
        return "quota" if is_spent or DAILY.search(message) else "rate-limit"
    if status in (408, 409, 425, 499) or (status >= 500 and status != 501):
        return "overload"
    if status in (401, 407) or BAD_KEY.search(message) or (status == 403 and NO_ACCESS.search(message)):
        return "key"
    if UNSUPPORTED_SETTING.search(message) or UNKNOWN_MODEL.search(message) or _setting_named(message, request):
        return "model"
    return "rejected" if status in (400, 403, 406, 422, 451) else "model"


def _setting_named(message: str, request: Request) -> str | None:
    """The person's setting that an error is about. Every request of that version has it."""
    names = {name: re.escape(name) for name in request.settings}
    if request.chosen_limit:
        names["max_tokens"] = "|".join(LIMIT_OPTIONS)
    if request.tools:
        names["tools"] = "tools"
    for name, spelling in names.items():
        if re.search(
            rf"""['"`]({spelling})['"`.\[]|^({spelling})\b|\b({spelling})(\)|: | (is|are|must|may) )""", message
        ):
            return name
    return None
