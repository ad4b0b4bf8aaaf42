from importlib.util import find_spec

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI

from experiments.access import api_auth
from experiments.access.decorators import requires
from experiments.errors import InputError

api = NinjaAPI(title="Kibitzer", urls_namespace="api", auth=api_auth.admin, docs_decorator=requires("viewer"))
if find_spec("coach.api"):
    api.add_router("/coach", "coach.api.router")


@api.exception_handler(InputError)
def bad_input(request: HttpRequest, error: InputError) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=400)
