from django.urls import include, path

from experiments import admin
from kibitzer_site import views
from kibitzer_site.api import api

handler404 = views.not_found

urlpatterns = [
    path("api/", api.urls),
    path("healthz", views.health, name="healthz"),
    path("admin/", admin.site.urls),
    path("coach/", include("coach.urls")),
    path("", include("experiments.access.urls")),
    path("", include("experiments.urls")),
]
