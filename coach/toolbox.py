"""Which special tools an agent has: found at install, seen in use, or set on a page."""

from datetime import datetime
from typing import Any

from coach.events import PROGRAMS, Event, capability_of, split_name
from coach.models import Project, Session

# A tool that no agent has used for this long may have been removed.
SEEN_FOR_DAYS = 30


def tools_of(session: Session, state: dict[str, Any], at: datetime) -> dict[str, str]:
    project = session.project
    names = list(state.get("tools", []))
    # Other subagents may be given any part of their parent's tools, and no payload says which.
    if not session.agent or session.agent_type == "general-purpose":
        names += project_tools(project, session.client, at)
    return by_capability(project, names)


def project_tools(project: Project, client: str, at: datetime) -> list[str]:
    seen = project.seen_tools.get(client, {})
    recent = sorted(name for name, day in seen.items() if abs(at.toordinal() - day) <= SEEN_FOR_DAYS)
    installed = [name for name in project.installed_tools if client == "claude-code" or name in PROGRAMS]
    return [*project.added_tools, *recent, *installed]


def by_capability(project: Project, names: list[str]) -> dict[str, str]:
    tools = {capability_of(name): name for name in reversed(names)}
    return {key: name for key, name in tools.items() if key not in project.hidden_capabilities}


def notice_tools(session: Session, state: dict[str, Any], event: Event) -> bool:
    """Whether the event used any."""
    used = _used(event)
    for name in used:
        own = state.setdefault("tools", [])
        if capability_of(name) not in map(capability_of, own):
            own.append(name)
        day = event.at.toordinal()
        if session.trusted and session.project.seen_tools.get(event.client, {}).get(name, 0) < day:
            project = session.project = Project.objects.locked(session.project_id)
            project.seen_tools.setdefault(event.client, {})[name] = day
            project.save(update_fields=["seen_tools"])
    return bool(used)


def set_installed(project: Project, names: list[str]) -> None:
    if names != project.installed_tools:
        project.installed_tools = names
        project.save(update_fields=["installed_tools"])


def _used(event: Event) -> set[str]:
    names = set()
    for call in event.calls:
        for act in call.acts:
            if not act.capability or call.outcome != "ok":
                continue
            if call.shell:
                names.add(act.capability)
            else:
                server = split_name(call.tool)[0]
                names.add(f"mcp__{server}" if act.capability in PROGRAMS and server else call.tool)
    return names
