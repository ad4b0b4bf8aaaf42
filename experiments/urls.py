from django.urls import path

from experiments.views import review

urlpatterns = [path("review/<int:pk>/", review.decide, name="decide")]
