from coach.models.projects import Principle, Project
from coach.models.recommendations import Recommendation
from coach.models.sessions import Session, Suggestion, Turn

__all__ = ["Principle", "Project", "Recommendation", "Session", "Suggestion", "Turn"]
