from django.utils import timezone

from experiments.runner.foreground import finish
from experiments.services.tour import is_first_start, propose_to_classifier


def test_the_classifier_has_a_simulated_gain_to_review(transactional_db):
    iteration = propose_to_classifier()
    finish(iteration.work)
    iteration.refresh_from_db()
    assert (iteration.item.state, iteration.item.verdict, iteration.item.simulated) == ("awaiting", "better", True)


def test_deleted_examples_do_not_come_back(admin_user):
    assert is_first_start()
    admin_user.last_login = timezone.now()
    admin_user.save()
    assert not is_first_start()
