from django.urls import path

from coach.views import log, projects, recommendations, sessions

app_name = "coach"
urlpatterns = [
    path("", sessions.session_list, name="sessions"),
    path("sessions/<path:key>/", sessions.find_session, name="session"),
    path("timeline/<int:pk>/", sessions.timeline, name="timeline"),
    path("costs/", log.cost_table, name="costs"),
    path("rules/", log.rule_table, name="rules"),
    path("log/", log.suggestion_log, name="log"),
    path("import/", sessions.upload, name="upload"),
    path("projects/", projects.project_list, name="projects"),
    path("projects/<int:pk>/", projects.project_page, name="project"),
    path("projects/<int:pk>/principle-<slug:family>.md", projects.export_principle, name="principle"),
    path("recommendations/<int:pk>/", recommendations.recommendation_page, name="recommendation"),
]
