"""When a provider says that it will take calls again, as Unix time."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from zoneinfo import ZoneInfo

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[smhd])")
WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|[smhd]))+)", re.IGNORECASE)
EPOCH = re.compile(r"(?:limit reached\||X-RateLimit-Reset\W+)(\d{10})")  # The `claude` client's, and OpenRouter's.
REGAIN = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
CLOCK = re.compile(
    r"resets? (?:at |on )?(?:(?P<weekday>mon|tue|wed|thu|fri|sat|sun)[a-z]*,? (?:at )?)?"
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)(?:, \d{4})?,? (?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
LONGEST_WAIT = 40 * 86400
# The client drops the seconds, and a call just before the reset is still refused: that isn't "this time tomorrow".
JUST_PASSED = timedelta(minutes=10)


def reset_time(headers: Mapping[str, str], message: str, now: float) -> float | None:
    """`headers` has lower-case names. The first source that makes sense wins."""
    sources: Iterable[Callable[[], float | None]] = (
        lambda: now + float(headers["retry-after-ms"]) / 1000,
        lambda: now + float(headers["retry-after"]),
        lambda: _utc(parsedate_to_datetime(headers["retry-after"])),
        lambda: _from_message(message, now),
        lambda: _from_spent_limits(headers, now),
    )
    for source in sources:
        try:
            moment = source()
        except (KeyError, ValueError, OverflowError, OSError):
            continue
        if moment is not None and moment <= now + LONGEST_WAIT:
            return max(moment, now)
    return None


def _from_message(message: str, now: float) -> float | None:
    if found := WAIT.search(message):
        return now + _seconds(found[1])
    if found := EPOCH.search(message):
        return float(found[1])
    if found := REGAIN.search(message):
        return _utc(datetime.fromisoformat(f"{found[1]} {found[2]}"))
    if found := CLOCK.search(message):
        return _next_clock_time(found, now)
    return None


def _next_clock_time(clock: re.Match[str], now: float) -> float | None:
    present = datetime.fromtimestamp(now, ZoneInfo(clock["zone"]) if clock["zone"] else None)
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "pm" else 0)
    today = present.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    for days in range(LONGEST_WAIT // 86400):
        moment = today + timedelta(days=days)
        if clock["month"]:
            is_the_day = (MONTHS[moment.month - 1], moment.day) == (clock["month"].lower(), int(clock["day"]))
        else:
            is_the_day = not clock["weekday"] or WEEKDAYS[moment.weekday()] == clock["weekday"].lower()
        if is_the_day and moment > present - JUST_PASSED:
            return moment.timestamp()
    return None


def _from_spent_limits(headers: Mapping[str, str], now: float) -> float | None:
    """Both vendors send a reset time for each limit with every reply; only those with nothing remaining matter."""
    resets = [
        headers[name.replace("remaining", "reset")]
        for name, value in headers.items()
        if name.startswith(("x-ratelimit-remaining-", "anthropic-ratelimit-")) and "remaining" in name and value == "0"
    ]
    return max(
        (now + _seconds(reset) if SPAN.match(reset) else _utc(datetime.fromisoformat(reset)) for reset in resets),
        default=None,
    )


def _seconds(span: str) -> float:
    return sum(float(amount) * UNITS[unit] for amount, unit in SPAN.findall(span.lower()))


def _utc(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
