"""Reading what `claude -p --output-format stream-json` prints."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from experiments.providers.anthropic import finish_of
from experiments.providers.base import Finish, Outage, OutageKind, Request, RequestRejected
from experiments.providers.environment import Endpoint
from experiments.providers.failures import BAD_KEY, SPENT, TOO_LONG, failure
from experiments.providers.provider import Completion
from experiments.providers.usage import count, dollars, read_usage

Event = dict[str, Any]
START_OF_EVENT = re.compile(r"^\{", re.MULTILINE)


def read_output(stdout: str, stderr: str, model: str, request: Request, endpoint: Endpoint) -> Completion:
    events = list(_events(stdout))
    result = next((event for event in events if event.get("type") == "result"), None)
    if result is None:
        said = endpoint.quote(stderr or stdout[-500:]) or "nothing"
        kind: OutageKind = "model" if "unknown option" in stderr else "connection"
        raise Outage(kind, f"claude ended without a result. It said: {said}", maybe_billed=kind != "model")
    finish: Finish = "length" if result.get("api_error") == "max_output_tokens" else finish_of(result)
    # `subtype` says "success" even after an error.
    if result.get("is_error") and finish == "stop":
        error = _failure(result, events, request, endpoint)
        error.maybe_billed |= bool(result.get("total_cost_usd"))  # An earlier turn was paid for.
        raise error
    if result.get("num_turns") == 0:
        raise RequestRejected("claude took the prompt for one of its own commands.")

    # The client has the model go on with a reply that was cut off. That would undo a limit which a person chose.
    first_turn = list(takewhile(lambda event: event.get("type") != "user", events))
    if request.chosen_limit and len(first_turn) < len(events):
        events, finish, result = first_turn, "length", result | {"result": ""}
    # `result` holds only the last piece of a reply that the client had the model go on with.
    text = "".join(_written(events, "text")) or ("" if result.get("is_error") else str(result.get("result") or ""))
    by_model = result.get("modelUsage") or {}
    resolved = max(by_model, key=lambda name: count(by_model[name], "outputTokens"), default=model)
    reasoning = "\n\n".join(_written(events, "thinking"))
    return Completion(
        text,
        finish,
        read_usage(result.get("usage")),
        resolved,
        reasoning,
        cost=dollars(result.get("total_cost_usd")) or None,
    )


def _events(stdout: str) -> Iterator[Event]:
    decoder = json.JSONDecoder()
    for start in START_OF_EVENT.finditer(stdout):
        with suppress(ValueError):
            yield decoder.raw_decode(stdout, start.start())[0]


def _written(events: list[Event], kind: str) -> Iterator[str]:
    for event in events:
        # The client's own notices are dressed as messages too.
        if event.get("type") == "assistant" and event["message"].get("model") != "<synthetic>":
            yield from (block[kind] for block in event["message"]["content"] if block["type"] == kind)


def _failure(result: Event, events: list[Event], request: Request, endpoint: Endpoint) -> Outage | RequestRejected:
    code = result.get("api_error") or result.get("api_error_type")
    message = str(result.get("result") or result.get("errors") or result.get("subtype")) + (
        f" ({code})" if code else ""
    )
    status = count(result, "api_error_status")
    if not status:
        if not any(pattern.search(message) for pattern in (SPENT, TOO_LONG, BAD_KEY)):
            return Outage("connection", f"claude: {endpoint.quote(message)}", maybe_billed=code != "connection_failed")
        status = 400
    limits = [event["rate_limit_info"] for event in events if event.get("type") == "rate_limit_event"]
    resets = [limit["resetsAt"] for limit in limits if limit.get("status") == "rejected" and limit.get("resetsAt")]
    headers = {"retry-after": str(max(resets) - time.time())} if resets else {}
    return failure("claude", endpoint, request, status, message, headers)
