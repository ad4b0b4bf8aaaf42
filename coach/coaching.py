"""One agent's stored session: the project and the row that it gets, and how a live event changes them."""

import posixpath
import random
from dataclasses import replace

from coach.engine import Coach, Delivery, Draw, Firing, Reason, Response
from coach.events import Event, family_of
from coach.models import Project, Session, Suggestion
from coach.models.hot_queries import add_to_episodes, insert, locked_session, main_session, save_progress
from coach.models.projects import long_names
from coach.ratchet.recommend import News, reconsider
from coach.readers.loose import file_path
from coach.toolbox import notice_tools, tools_of
from experiments.models import ReviewItem

SPOKEN_BEFORE_LOTS = 10
WITHHELD_SHARE = 0.2


def project_at(folder: str, kind: str = Project.Kind.REAL) -> Project:
    project, is_new = Project.objects.get_or_create(kind=kind, folder=file_path(folder, ""))
    if is_new and project.is_real:
        _tell_namesakes_apart(project)
    return project


def _tell_namesakes_apart(project: Project) -> None:
    ending = f"/{posixpath.basename(project.folder)}"
    others = Project.objects.filter(kind=project.kind, folder__endswith=ending).exclude(pk=project.pk)
    namesakes = [project, *others]
    names = long_names([each.folder for each in namesakes])
    for each in namesakes if others else ():
        if each.long_name != names[each.folder]:
            each.long_name = names[each.folder]
            each.save(update_fields=["long_name"])
            ReviewItem.objects.filter(recommendation__project=each).update(subject=str(each))


def open_session(event: Event, project: Project | None = None, trusted: bool = True) -> Session:
    """The event's session, locked until the transaction ends. It stays in the project where it began."""
    if session := locked_session(event.session, event.agent):
        return session
    new = Session(key=event.session, agent=event.agent, origin=event.session, client=event.client, trusted=trusted)
    new.started_at, new.last_at = event.began or event.at, event.at
    if event.agent:
        parent = main_session(event.session) or open_session(replace(event, agent=""), project, trusted)
        new.parent, new.origin, new.project = parent, parent.origin, parent.project
    else:
        new.project = project or project_at(event.folder)
    insert([new])
    return new if new.pk else open_session(event)  # Another request may have just made it.


def suggestion_of(firing: Firing, session: Session, event: Event, family: str) -> Suggestion:
    said = {name: getattr(firing, name) for name in ("rule", "text", "call", "delivery", "reason")}
    where = {"session_id": session.pk, "project_id": session.project_id}
    return Suggestion(event=event.id, family=family, at=event.at, **where, **said)


class Coaching:
    def __init__(self, session: Session, draw: Draw | None = None) -> None:
        self.session = session
        self.draw = draw or self._draw_lots

    def answer(self, event: Event) -> Response:
        """Changes the session in memory, and stores nothing."""
        session = self.session
        session.model = event.model or session.model
        session.agent_type = event.agent_type or session.agent_type
        settings = session.project.settings_for(family_of(session.model))
        return Coach(session.state, settings, tools_of(session, session.state, event.at), self.draw).take(event)

    def record(self, event: Event) -> Response:
        session = self.session
        notice_tools(session, session.state, event)
        response = self.answer(event)
        family = family_of(session.model)
        session.last_at = max(session.last_at, event.at)
        if event.kind == "turn":
            session.add_calls(family, len(event.calls), sum(call.failed_edit for call in event.calls))
        save_progress(session)
        for rule, fired_by, followed in response.settled:
            session.suggestions.filter(rule=rule, event=fired_by).update(followed=followed)
        insert([suggestion_of(firing, session, event, family) for firing in response.firings])
        spent = [(rule, fired_by, event.id) for rule, fired_by in response.continued]
        spent += [(firing.rule, event.id, turn) for firing in response.firings for turn in firing.turns]
        add_to_episodes((session.pk, rule, fired_by, session.pk, turn) for rule, fired_by, turn in spent)
        news = {News(family, rule, settled=True) for rule, _, _ in response.settled}
        reconsider(session.project, news | {News(family, firing.rule, settled=False) for firing in response.firings})
        return response

    def _draw_lots(self, rule: str) -> tuple[Delivery, Reason]:
        project = self.session.project
        spoken = project.suggestions.filter(rule=rule, delivery=Suggestion.Delivery.SPOKEN)
        if not project.is_real or spoken[:SPOKEN_BEFORE_LOTS].count() < SPOKEN_BEFORE_LOTS:
            return "spoken", ""
        return "withheld" if random.random() < WITHHELD_SHARE else "spoken", "drawn"
