"""One agent's stored session, taking events. Hooks, imports and the sample all come through here."""

import random
from collections import Counter
from collections.abc import Sequence

from coach.engine import Coach, Delivery, Draw, Reason, Response
from coach.events import Call, Event, family_of
from coach.models import Project, Session, Suggestion
from coach.models.hot_queries import locked_session, save_progress
from coach.ratchet.recommend import News
from coach.readers.loose import file_path
from coach.rules.base import Setting
from coach.toolbox import notice_tools, tools_of

SPOKEN_BEFORE_LOTS = 10
WITHHELD_SHARE = 0.2


def project_at(folder: str, kind: str = Project.Kind.REAL) -> Project:
    return Project.objects.get_or_create(kind=kind, folder=file_path(folder, ""))[0]


def open_session(event: Event, project: Project | None = None) -> Session:
    """The event's session, locked until the transaction ends. It stays in the project where it began."""
    if session := locked_session(event.session, event.agent):
        return session
    new = {"client": event.client, "started_at": event.at, "last_at": event.at}
    parent = Session.objects.filter(key=event.session, agent="").first()
    if not parent:
        project = project or project_at(event.folder)
        parent = Session.objects.get_or_create(key=event.session, agent="", defaults={**new, "project": project})[0]
    if event.agent:
        defaults = {**new, "parent": parent, "project_id": parent.project_id}
        Session.objects.get_or_create(key=event.session, agent=event.agent, defaults=defaults)
    return open_session(event)


class Coaching:
    def __init__(self, session: Session, draw: Draw | None = None) -> None:
        self.session = session
        self.draw = draw or self._draw_lots
        self.fired: Counter[str] = Counter()
        self.news: set[News] = set()
        self._unsaved: dict[tuple[str, str], Suggestion] = {}
        self._settings: dict[str, dict[str, Setting]] = {}

    def count(self, event: Event, new_calls: int, finished: Sequence[Call]) -> None:
        session = self.session
        session.model = event.model or session.model
        session.agent_type = event.agent_type or session.agent_type
        session.last_at = max(session.last_at, event.at)
        session.failed_edits += sum(call.failed_edit for call in finished)
        if new_calls:
            family = family_of(session.model)
            session.calls[family] = session.calls.get(family, 0) + new_calls

    def watch(self, event: Event) -> Response:
        session, family = self.session, family_of(self.session.model)
        notice_tools(session, event)
        response = self.coach_for(event).take(event)
        for rule, fired_by, followed in response.settled:
            if unsaved := self._unsaved.get((rule, fired_by)):
                unsaved.followed = followed
            else:
                session.suggestions.filter(rule=rule, event=fired_by).update(followed=followed)
            self.news.add(News(family, rule, settled=True))
        for firing in response.firings:
            self._unsaved[firing.rule, event.id] = Suggestion(
                session=session, project=session.project, event=event.id, family=family, at=event.at, **vars(firing)
            )
            self.fired[firing.rule] += 1
            self.news.add(News(family, firing.rule, settled=False))
        return response

    def save(self) -> None:
        Suggestion.objects.bulk_create(self._unsaved.values())
        self._unsaved.clear()
        save_progress(self.session)

    def coach_for(self, event: Event) -> Coach:
        session, family = self.session, family_of(self.session.model)
        if family not in self._settings:
            self._settings[family] = session.project.settings_for(family)
        return Coach(session.state, self._settings[family], tools_of(session, event.at), self.draw)

    def _draw_lots(self, rule: str) -> tuple[Delivery, Reason]:
        project = self.session.project
        spoken = project.suggestions.filter(rule=rule, delivery=Suggestion.Delivery.SPOKEN)
        if not project.is_real or spoken[:SPOKEN_BEFORE_LOTS].count() < SPOKEN_BEFORE_LOTS:
            return "spoken", ""
        return "withheld" if random.random() < WITHHELD_SHARE else "spoken", "drawn"
