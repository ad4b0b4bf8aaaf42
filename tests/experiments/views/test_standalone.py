import re

from click.testing import CliRunner

from experiments.services import review, start
from experiments.services.limits import Limits
from experiments.views import standalone
from kibitzer_site.commands.export import command
from tests.experiments.views.reading import text_of
from tests.quiz import measured, saying


def test_the_file_holds_the_review_and_leads_nowhere_else(quiz, reviewer, token_client, monkeypatch):
    monkeypatch.setattr(standalone, "MOST_ROWS", 3)
    iteration = measured(quiz, saying(quiz, "Think twice <script>"))
    review.comment(iteration.item, reviewer, '<a href="https://example.com">Good</a>')
    file = token_client("viewer").get(f"/api/iterations/{iteration.pk}/html")
    for words in (iteration.measurement.sentence, "The first 3 of 10 cases", "no idea", 'href="https://example.com"'):
        assert words in text_of(file)
    assert not re.search(r'<(script|link|img|form)|href="[^#]|url\(|@import', file.text)
    written = CliRunner().invoke(command, ["iteration", "quiz", "1", "--format", "html"], catch_exceptions=False).stdout
    assert written.partition("Exported from")[0] == file.text.partition("Exported from")[0]


def test_there_is_no_file_before_the_verdict(quiz, token_client):
    iteration = start.propose(quiz, saying(quiz, "Think"), "", None, Limits())
    assert token_client("viewer").get(f"/api/iterations/{iteration.pk}/html").status_code == 409
