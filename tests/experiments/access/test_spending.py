import pytest
from django.core.exceptions import PermissionDenied

from experiments.access.spending import allowed
from experiments.services.limits import Limits


def test_only_an_admin_sets_the_concurrency(rf, reviewer, admin_user):
    request, limits = rf.post("/"), Limits(concurrency=1024)
    request.user = admin_user
    assert allowed(request, limits) == limits
    request.user = reviewer
    assert allowed(request, Limits(budget=1)).budget == 1
    with pytest.raises(PermissionDenied, match="concurrency"):
        allowed(request, limits)
