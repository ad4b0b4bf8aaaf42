from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from coach.importing import Import, describe
from coach.readers.loose import label
from experiments.access.decorators import requires
from experiments.views.common import errors_as_messages

LISTED_SKIPS = 5


@requires("reviewer")
def upload(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        with errors_as_messages(request):
            result = Import()
            for file in request.FILES.getlist("transcripts"):
                result.read(label(file.name), file)
            messages.success(request, describe(result.finish()))
            for item in result.skipped[:LISTED_SKIPS]:
                messages.warning(request, f"Skipped {item['name']}: {item['reason']}.")
            return redirect("coach:sessions")
    return render(request, "coach/upload.html")
