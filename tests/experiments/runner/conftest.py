from tests.quiz import mock, quiz  # noqa: F401
