from importlib.util import find_spec

from django.urls import URLPattern, URLResolver, include, path

from kibitzer_site import views
from kibitzer_site.api import api

urlpatterns: list[URLPattern | URLResolver] = [
    path("api/", api.urls),
    path("healthz", views.health, name="healthz"),
    path("", include("experiments.access.urls")),
]
if find_spec("coach.urls"):
    urlpatterns.append(path("coach/", include("coach.urls")))
if find_spec("experiments.urls"):
    urlpatterns.append(path("", include("experiments.urls")))
