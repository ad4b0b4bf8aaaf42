import pytest

from experiments.pipelines.prompt import request
from experiments.pipelines.prompt.pipeline import PromptPipeline
from experiments.pipelines.registry import build_pipeline
from tests.experiments.pipelines.behaviour.records import RECORD, observed, recorded, undeclared_change
from tests.experiments.pipelines.behaviour.scenes import SCENES


@pytest.mark.parametrize("owner", SCENES, ids=lambda owner: owner.__name__)
def test_behaviour_changes_only_with_its_declared_number(owner):
    before, now = recorded(owner), observed(owner)
    assert now == before, undeclared_change(owner, before, now) or f"The record is out of date. Run `{RECORD}`."


def test_a_change_is_noticed_until_the_number_is_raised(monkeypatch):
    before = recorded(PromptPipeline)
    monkeypatch.setattr(request, "fill", lambda template, columns: template)
    advice = undeclared_change(PromptPipeline, before, observed(PromptPipeline))
    assert f"`behaviour = {before['behaviour'] + 1}` in " in advice
    monkeypatch.setattr(PromptPipeline, "behaviour", before["behaviour"] + 1)
    assert undeclared_change(PromptPipeline, before, observed(PromptPipeline)) == ""


@pytest.mark.parametrize(
    ("kind", "settings"), [("witness", {}), ("prompt", {"check": "exact"}), ("command", {"command": ["true"]})]
)
def test_the_number_is_part_of_the_identity(kind, settings, tmp_path):
    pipeline = build_pipeline(kind, settings | {"folder": str(tmp_path)})
    before = pipeline.identity()
    pipeline.behaviour += 1
    assert pipeline.identity() != before
