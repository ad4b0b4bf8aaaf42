from datetime import UTC, datetime

import pytest

from experiments.providers.reset_times import reset_time

NOW = datetime(2026, 12, 30, 12, 0, tzinfo=UTC).timestamp()  # A Wednesday.
HOUR, DAY = 3600, 86400


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, 6.5),
        ({"retry-after": "Wed, 30 Dec 2026 12:02:00 GMT"}, 120),
        ({"retry-after": "Wed Dec 30 12:02:00 2026"}, 120),
        ({"retry-after": "-3"}, 0),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m30.5s"}, 90.5),
        (
            {
                "anthropic-ratelimit-requests-remaining": "0",
                "anthropic-ratelimit-requests-reset": "2026-12-30T12:00:40Z",
                "anthropic-ratelimit-tokens-remaining": "9",
                "anthropic-ratelimit-tokens-reset": "2026-12-30T12:09:00Z",
            },
            40,
        ),
    ],
)
def test_headers(headers, wait):
    assert reset_time(headers, "", NOW) == NOW + wait


@pytest.mark.parametrize(
    ("message", "wait"),
    [
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 20 seconds.", 20),
        ("Please try again in 1h2m3s.", HOUR + 123),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", 36 * HOUR),
        (f"Claude AI usage limit reached|{int(NOW) + 500}", 500),
        ("You've hit your session limit · resets 2pm (America/New_York)", 7 * HOUR),
        ("5-hour limit reached ∙ resets 12:30am (UTC)", 12.5 * HOUR),
        ("You've hit your weekly limit · resets Jan 2, 1pm (Europe/Berlin)", 3 * DAY),
        ("You've hit your weekly limit · resets Jan 2 at 12pm (UTC)", 3 * DAY),
        ("You've hit your weekly limit · resets Mon 12:00pm (UTC)", 5 * DAY),
        ("You've hit your limit · resets 11:59am (UTC)", 0),
    ],
)
def test_messages(message, wait):
    assert reset_time({}, message, NOW) == NOW + wait


@pytest.mark.parametrize("text", ["soon", "nan", "inf", "1e30", "", "resets 2pm (Middle/Earth)", "resets 2:99pm"])
def test_nonsense_gives_no_time(text):
    assert reset_time({"retry-after": text}, text, NOW) is None
