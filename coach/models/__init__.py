from coach.models.projects import Principle, Project, TokenTie
from coach.models.recommendations import Recommendation
from coach.models.sessions import EpisodeTurn, Session, Suggestion, Turn

__all__ = ["EpisodeTurn", "Principle", "Project", "Recommendation", "Session", "Suggestion", "TokenTie", "Turn"]
