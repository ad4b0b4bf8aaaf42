"""How a call ended. Hooks carry no error flag and MCP tools often set none, so the text has to tell."""

import re

from coach.events import Call, Cause, Ending
from coach.readers.loose import content_text, mapping, parse, text

# All of these match at the start, since a successful result may go on to quote any text from a file.
REJECTED = re.compile(
    r"The user doesn't want to|User (rejected|denied)|\[Request interrupted|Claude requested permissions"
    r"|Permission (to use|for this)|(Pre|Post)ToolUse:|Hook .{0,80}denied|\[kibitzer\]|(patch|exec command) rejected"
    r"|\w+ operation (blocked by hook|feedback)"
    r"|This (Bash )?command (requires approval|contains multiple operations)"
    r"|Auto mode is unavailable|Cannot .{0,400} while in plan mode"
    r"|.{0,400}(needs approval\.|was blocked\. For security|denied by your permission settings"
    r"|can't be checked before it runs)"
)
CANCELLED = re.compile(r"Sibling tool call errored|Cancelled|Interrupted by user|aborted", re.IGNORECASE)
SHELL_FAILED = re.compile(r"Exit code:? -?[1-9]|(Chunk ID: .*\n)?Wall time: .*\nProcess exited with code -?[1-9]")
TOOL_FAILED = re.compile(
    r"\W{0,4}(\w*error|\w*exception|traceback|unable to|no replacement|failed|failure"
    r"|(edit|write|read|file_edit|apply_patch verification) failed|MCP error|invalid"
    r"|cannot|could not|EISDIR|ENOENT|EACCES|File content \(|No changes to make)\b",
    re.IGNORECASE,
)
CAUSES: dict[Cause, re.Pattern[str]] = {
    "not-read": re.compile(r"has not been read|modified since read|unexpectedly modified|must read", re.IGNORECASE),
    "several-matches": re.compile(
        r"found \d+ (matches|occurrences)|(appears|found|matches|occurs) (\d+|multiple) (times|locations|places)"
        r"|multiple (matches|occurrences)|not unique|is ambiguous",
        re.IGNORECASE,
    ),
    "no-file": re.compile(r"file (does not exist|not found)|no such file", re.IGNORECASE),
    "not-found": re.compile(r"not found|(could not|failed to) find|no match|did not (match|appear)", re.IGNORECASE),
}
EDIT_DONE = re.compile(
    r"The file .* has been updated|File created|Applied \d+ edit|Success|Edited|Updated|Wrote|Replaced"
)


def with_result(call: Call, result: object, flagged: bool = False) -> Call:
    message, failed = _message(call, result)
    tagged = message.startswith("<tool_use_error>")
    message = message.removeprefix("<tool_use_error>")
    headline = message.partition("\n")[0]
    outcome: Ending = "ok"
    cause: Cause = ""
    if call.does("edit") and not call.shell and not EDIT_DONE.match(headline):
        cause = next((cause for cause, pattern in CAUSES.items() if pattern.search(headline)), "")
    if REJECTED.match(headline):
        outcome, cause = "rejected", ""
    elif CANCELLED.match(headline) and (tagged or flagged or call.does("edit")):
        outcome, cause = "cancelled", ""
    elif flagged or tagged or failed or cause or _sounds_failed(call, message):
        outcome = "failed"
    return Call(call.id, call.tool, call.acts, outcome, cause, call.shell, call.command, call.understood)


def _sounds_failed(call: Call, message: str) -> bool:
    if SHELL_FAILED.match(message):
        return True
    if call.does("edit") and not call.shell:
        return bool(TOOL_FAILED.match(message))
    return call.does("read") and not call.shell and message.startswith(("Error:", "File does not exist", "EISDIR"))


def _message(call: Call, result: object) -> tuple[str, bool]:
    """The start of the result's text, and whether a structured result reports a failure."""
    message = content_text(result).lstrip()
    fields = mapping(result)
    if message.startswith("{") and (call.does("edit") or '"metadata"' in message[-200:]):
        fields = parse(message)
    if not fields:
        return message[:600], False
    failed = fields.get("success") is False or fields.get("ok") is False or fields.get("status") == "error"
    failed |= any(map(fields.get, ("error", "isError"))) or bool(mapping(fields.get("metadata")).get("exit_code"))
    inner = (content_text(fields.get(key)) for key in ("error", "message", "result", "output", "content"))
    return text(next(filter(None, inner), ""))[:600].lstrip(), failed
