import json
from dataclasses import replace

import pytest

from experiments.digest import digest
from experiments.errors import InputError
from experiments.models.versions import tidied
from experiments.optimizer.invariants import violations
from experiments.optimizer.proposal import read_proposal
from experiments.optimizer.reapply import MergeConflict, reapply
from experiments.pipelines.folder import read_folder, write_folder
from experiments.pipelines.prompt.pipeline import PromptPipeline
from experiments.pipelines.prompt.request import build_request, check_requests, one_spelling, traced
from experiments.pipelines.prompts import VersionSpec
from experiments.problems.problem import ProblemSpec

SCHEMA = {"type": "object", "properties": {"why": {"type": "string"}, "order": {"type": "integer"}}}
REFUND = {"name": "refund", "description": "Pays back.", "parameters": SCHEMA}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
HISTORY = [
    {"role": "user", "content": [{"type": "text", "text": "{{name}}?"}, IMAGE]},
    {"role": "assistant", "content": "Which order?"},
]


def version(tools=(REFUND,), request=None, model="practice", **templates):
    templates = templates or {"system": "Be kind.", "user": "I am {{name}}."}
    return tidied(VersionSpec(templates, {}, {}, {"answerer": model}, json.dumps(tools), json.dumps(request or {})))


def case(messages=HISTORY, **columns):
    return ProblemSpec("one", {"name": "Ada", "expected": "Done.", "messages": messages, **columns}, "", "train")


def sent(spec, problem):
    trace = traced(build_request(spec.for_category(""), problem))
    return [(turn["role"], turn["content"]) for turn in trace.get("messages", ())] or trace["user"]


@pytest.mark.parametrize("messages", [HISTORY, json.dumps(HISTORY)])
def test_the_conversation_goes_between_the_templates_and_is_not_filled(messages):
    history = [("user", "{{name}}?\n[image: image/png, 3 bytes]"), ("assistant", "Which order?")]
    assert sent(version(), case(messages)) == [("system", "Be kind."), *history, ("user", "I am Ada.")]
    assert sent(version(system=""), case(messages)) == history


def test_a_template_that_names_the_column_gets_it_as_text():
    assert sent(version(user="Sum up {{messages}}"), case("a chat")) == "Sum up a chat"


@pytest.mark.parametrize(
    ("spec", "problem", "message"),
    [
        (version(), case([{"role": "bot", "content": "Hi"}]), "case 'one': message 1 needs a role"),
        (version(), case("Hello"), "must be a list of messages"),
        (version(system="Hi"), case([]), "needs a user.md"),
        (version(system="Hi"), case(expected="Which order?"), "ends with the expected answer"),
        (version([REFUND | {"description": "For {{name}}."}]), case(), "sent as written"),
        (version(model="claude-cli:haiku"), case([]), "claude-cli:haiku can't take"),
        (version((), {"stream": True}, "openai:some"), case([]), "'stream'"),
    ],
)
def test_what_cannot_be_sent_is_refused_before_any_call(spec, problem, message):
    with pytest.raises(InputError, match=message):
        check_requests(spec, [problem], {})


def test_a_version_without_tools_or_options_keeps_the_digest_that_the_first_release_gave_it():
    stored = {"templates": {"user": "{{q}}"}, "guidance": {}, "hyperparameters": {}, "models": {}}
    assert digest(tidied(VersionSpec(**stored)).as_dict()) == digest(stored)


def test_versions_that_send_the_same_have_one_fingerprint_and_no_others_do():
    def fingerprint(spec):
        return digest(one_spelling(spec.for_category("")).as_dict())

    plain = version(request={"temperature": 0, "seed": 1}, user="{{name}}")
    anthropic = {"name": "refund", "description": "Pays back.", "input_schema": SCHEMA}
    same = [
        version([{"type": "function", "function": REFUND}], {"seed": 1, "temperature": 0}, user="{{ Name }}"),
        replace(version([anthropic], {"seed": 1}, system="", user="{{name}}"), hyperparameters={"temperature": 0.0}),
    ]
    reordered = REFUND | {"parameters": SCHEMA | {"properties": dict(reversed(SCHEMA["properties"].items()))}}
    others = [replace(plain, tools=version([reordered]).tools), replace(plain, request=""), replace(plain, tools="")]
    assert {fingerprint(spec) for spec in same} == {fingerprint(plain)}
    assert len({fingerprint(spec) for spec in [plain, *others]}) == 4


def test_tools_and_options_survive_a_folder_and_the_users_spelling_is_left_alone(tmp_path):
    spec, theirs = version(request={"seed": 1}), json.dumps([{"type": "function", "function": REFUND}])
    (tmp_path / "tools.json").write_text(theirs)
    write_folder(tmp_path, spec)
    assert (tmp_path / "tools.json").read_text() == theirs
    assert read_folder(tmp_path, replace(spec, tools="", request="")) == spec
    (tmp_path / "tools.json").write_text("[{]")
    with pytest.raises(InputError, match=r"tools\.json: this is not valid JSON"):
        read_folder(tmp_path, spec)


def test_the_optimizer_may_reword_a_tools_description_and_nothing_else_of_it():
    pipeline, parent = PromptPipeline({"check": "exact"}), version()
    reading = read_proposal("=== REASON ===\nVague.\n=== TEMPLATE tools/refund ===\nFor paid orders.", parent, [])
    assert reading.candidate == version([REFUND | {"description": "For paid orders."}])
    assert violations(pipeline, parent, reading.candidate, [case()]) == []
    for other in (version([REFUND | {"parameters": {"type": "object"}}]), version(()), version(request={"seed": 1})):
        assert "Only a person changes" in violations(pipeline, parent, other, [case()])[0]


def test_changes_to_different_tools_and_options_are_reapplied_and_the_same_ones_conflict():
    track, reworded = {"name": "track"}, REFUND | {"description": "For paid orders."}
    narrowed = {"parameters": {"type": "object"}}
    merged = reapply(version(), version([reworded], {"seed": 1}), version([REFUND | narrowed, track], {"top_p": 1}))
    assert merged == version([reworded | narrowed, track], {"seed": 1, "top_p": 1})
    clash = reapply(version(), version([reworded], {"seed": 1}), version([track], {"seed": 2}))
    assert clash == MergeConflict(["description of the tool refund", "request option seed"])
