"""The events that any other agent can post. docs/coach.md describes them."""

from datetime import datetime
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, model_validator

from coach.events import Action, Call, Cause, Event, Kind
from coach.readers.calls import read_call
from coach.readers.loose import label
from coach.readers.results import with_result


class ReportedCall(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str = Field(min_length=1, max_length=200, description="Unique in the session, so that a repeat counts once.")
    tool: str = Field(min_length=1, max_length=200)
    action: Action | None = Field(None, description="For a tool that the coach doesn't know by name.")
    path: str = ""
    command: str = Field("", description="A shell line. Only its programs and subcommands are stored.")
    outcome: Literal["ok", "failed", "rejected", "cancelled"] | None = None
    cause: Cause = Field("", description="Why an edit failed.")
    result: str = Field("", description="The tool's text, from which a missing outcome is read. Never stored.")

    def read(self, folder: str) -> Call:
        arguments: dict[str, Any] = {"path": self.path, "command": self.command}
        call = read_call(self.id, "shell" if self.command else self.tool, arguments, folder, self.action)
        call = with_result(call._replace(tool=label(self.tool)), self.result, self.outcome == "failed")
        return call._replace(outcome=self.outcome or call.outcome, cause=self.cause or call.cause)


class ReportedEvent(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Kind
    session: str = Field(min_length=1, max_length=200)
    project: str = Field(min_length=1, max_length=500, description="The folder that the agent works in.")
    client: str = Field("other", min_length=1, max_length=200)
    agent: str = Field("", max_length=200, description="A subagent's id.")
    model: str = Field("", max_length=200)
    planning: bool = Field(False, description="The agent may not edit at present.")
    parallel: bool = Field(False, description="The agent can make several calls in one turn.")
    calls: list[ReportedCall] = Field([], max_length=200)

    @model_validator(mode="after")
    def calls_fit_the_kind(self) -> "ReportedEvent":
        if bool(self.calls) != (self.kind in ("turn", "intent")):
            raise ValueError("A turn or an intent has calls; a prompt or a stop has none.")
        return self

    def read(self, now: datetime) -> Event:
        folder = label(self.project, 500)
        calls = tuple(call.read(folder) for call in self.calls)
        if self.kind == "intent":
            calls = tuple(call._replace(outcome="unknown") for call in calls)
        return Event(
            self.kind,
            calls[0].id if calls else uuid4().hex,
            label(self.session),
            now,
            label(self.client),
            folder,
            agent=label(self.agent),
            model=label(self.model),
            planning=self.planning,
            calls=calls,
            parallel=self.parallel,
        )
