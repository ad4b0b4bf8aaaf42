"""What a provider's error means. Only a fault of the one request may become a score; all else is an outage."""

import re
import time
from collections.abc import Mapping

from experiments.providers.base import Outage, OutageKind, Request, RequestRejected
from experiments.providers.environment import Endpoint
from experiments.providers.reset_times import reset_time

# Throttling messages link to billing and quota pages, so those words alone prove nothing.
SPENT = re.compile(
    r"insufficient[_ ](quota|credit|balance|fund)|credit[_ ]balance|(spend|usage)[_ ]limit|billing_(error|hard|not)"
    r"|hit your [\w -]*limit|(weekly|session|hour) limit reached|out of (extra usage|credits)|budget.{0,12}exceeded",
    re.IGNORECASE,
)
MAYBE_SPENT = re.compile(r"exceeded your current quota|quota exceeded|per day", re.IGNORECASE)
TOO_LONG = re.compile(
    r"context[_ ](length|size|window|limit)|(prompt|input|request) (is )?too (long|large)|request_too_large"
    r"|string_above_max_length|input (token count|length).{0,30}exceeds|reduce the length",
    re.IGNORECASE,
)
UNWELCOME = re.compile(
    r"content[_ ](filter|policy|management)|invalid_prompt|input was flagged|non-(empty|whitespace)",
    re.IGNORECASE,
)
TOKEN_LIMIT = re.compile(r"(?:context (?:length|size|window|limit)(?: is| of only| of)?|Limit):? \(?(\d[\d,]{0,11})")
BAD_KEY = re.compile(r"api[_ -]?key|authentication_error|not logged in|/login", re.IGNORECASE)
LONGEST_THROTTLE = 300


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
    return Outage(kind, shown, None if kind in ("key", "model") else retry_at)


def _outage_kind(status: int, message: str, request: Request, wait: float | None) -> OutageKind | None:
    """None where the provider would take other requests, only not this one."""
    if status == 402 or (status < 500 and SPENT.search(message) and "not your usage limit" not in message):
        return "quota"
    # OpenAI answers 429 to a request that is larger than a whole minute's allowance, and no wait would help it.
    never_fits = status == 413 or (status == 429 and "Request too large" in message)
    if never_fits or (status in (400, 422, 500) and TOO_LONG.search(message)):
        limit = TOKEN_LIMIT.search(message)
        no_prompt_fits = limit is not None and request.max_tokens >= int(limit[1].replace(",", ""))
        return "model" if no_prompt_fits else None
    if status in (400, 403, 422) and UNWELCOME.search(message):
        return None
    if status == 429:
        is_spent = bool(MAYBE_SPENT.search(message)) if wait is None else wait > LONGEST_THROTTLE
        return "quota" if is_spent else "rate-limit"
    if status in (408, 409, 425, 498, 499) or (status >= 500 and status != 501):
        return "overload"
    if status in (401, 403, 407) or BAD_KEY.search(message):
        return "key"
    return "model"
