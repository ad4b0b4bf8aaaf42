from coach.models.projects import Principle, Project, TokenTie
from coach.models.recommendations import Recommendation
from coach.models.sessions import EpisodeTurn, Session, Source, Suggestion, Turn

__all__ = [
    "EpisodeTurn",
    "Principle",
    "Project",
    "Recommendation",
    "Session",
    "Source",
    "Suggestion",
    "TokenTie",
    "Turn",
]
