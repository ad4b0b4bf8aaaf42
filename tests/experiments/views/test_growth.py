from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.bench._history import addresses, lengthen, measured_iteration
from tests.quiz import make_quiz


def test_the_number_of_queries_does_not_grow_with_the_rows(transactional_db, admin_client):
    def queries(name, problems, iterations):
        first = measured_iteration(make_quiz(name, "practice", problems), "user", "Think.", 2)
        lengthen(first, 5 * problems * iterations, iterations)
        counts = {}
        admin_client.get("/")  # The queue writes to the session when its filter has changed.
        for address in addresses(name):
            with CaptureQueriesContext(connection) as captured:
                assert admin_client.get(address).status_code == 200, address
            counts[address] = len(captured)
        return counts

    few, many = queries("few", 2, 6), queries("many", 7, 18)
    assert [address for address, before in zip(many, few.values(), strict=True) if many[address] > before] == []
