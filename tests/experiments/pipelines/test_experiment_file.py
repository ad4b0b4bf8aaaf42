import json

import pytest

from experiments.errors import InputError
from experiments.metric import Metric
from experiments.pipelines.experiment_file import read_experiment_file
from experiments.pipelines.registry import SITE_KINDS, build_pipeline
from experiments.problems.problem import ProblemSpec

FILES = 'problems = "cases.csv"\nprompts = "prompts"\n'
PROMPT = FILES + 'pipeline = "prompt"\ncheck = "judge"\n'
COMMAND = FILES + 'pipeline = "command"\ncommand = ["true"]\n'


@pytest.fixture
def read(tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/user.md").write_text("{{q}}")

    def read(text):
        (tmp_path / "experiment.toml").write_text(text)
        return read_experiment_file(tmp_path / "experiment.toml")

    return read


def test_models_go_by_role_and_the_optimizers_is_no_part_of_the_version(read, tmp_path):
    file = read(PROMPT + 'model = "a"\n[models]\njudge = "b"\noptimizer = "c"\n[gate]\ncritical = ["x"]')
    assert (file.version.models, file.settings["judge"], file.optimizer_model) == ({"answerer": "a"}, "b", "c")
    assert (file.problems, file.critical, file.tolerated_breaks) == (tmp_path / "cases.csv", ("x",), None)


def test_a_command_declares_its_own_metrics_and_hyperparameters(read):
    file = read(
        COMMAND + "[weights]\npassed = 2\nturns = -0.1\n[ranges]\nturns = [1, 30]\n"
        "[hyperparameters]\ncoach = true\ntries = {default = 2, low = 1, high = 4}"
    )
    pipeline = build_pipeline(file.kind, json.loads(json.dumps(file.settings)))
    assert file.metrics == pipeline.metrics == {"passed": Metric(2), "turns": Metric(-0.1, 1, 30)}
    assert file.version.hyperparameters == {"coach": True, "tries": 2}
    assert pipeline.hyperparameters["tries"].high == 4


def test_the_witness_pipeline_needs_only_what_differs(read, tmp_path):
    (tmp_path / "prompts/user.md").rename(tmp_path / "prompts/writer.md")
    file = read('pipeline = "witness"\nprompts = "prompts"\n[weights]\nrounds = 0\n[hyperparameters]\nmax_rounds = 2')
    assert file.problems is None
    assert file.version.templates.keys() == build_pipeline("witness", {}).default_templates.keys()
    assert file.version.templates["writer"] == "{{q}}"
    assert file.version.hyperparameters["max_rounds"] == 2
    assert (file.metrics["rounds"].weight, file.metrics["correctness"].weight) == (0, 2)


def test_the_site_may_not_create_a_command():
    assert set(SITE_KINDS) == {"witness", "prompt"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must name a pipeline"),
        ('pipeline = "promt"', "Did you mean 'prompt'"),
        ('pipeline = "prompt"\ncheck = "exact"', "'problems' is missing"),
        (COMMAND.replace('prompts = "prompts"', ""), "'prompts' is missing"),
        (PROMPT.replace("judge", "exakt"), "Did you mean 'exact'"),
        (PROMPT.replace("judge", "exact") + 'rubric = "x"', "uses no rubric"),
        (PROMPT + 'command = ["ls"]', "'command' is not a known key"),
        (PROMPT + "[weights]\nconvergence = 1", r"\[weights\]: 'convergence' is not a known key"),
        (PROMPT + "[weights]\ncorrectness = 0", "other than 0"),
        (PROMPT + "[hyperparameters]\ntemperature = 3", "at most 2"),
        (PROMPT + '[models]\nwriter = "x"', r"\[models\]"),
        (PROMPT + "[gate]\ntolerated_breaks = -1", "negative"),
        (COMMAND.replace('["true"]', '"python3 agent.py"'), "must be a list"),
        (COMMAND + "timeout = 0", "more than 0"),
        (COMMAND + "timeout = inf", "not a number"),
        (COMMAND + '[weights]\nx = "2"', "must be a number"),
        (COMMAND + "[weights]\nscore = 1", "can't be named 'score'"),
        (COMMAND + "[ranges]\ncorrectness = [1, 0]", "the lower first"),
        (COMMAND + "[ranges]\nturns = [0, 9]", "has no weight"),
        (COMMAND + "[hyperparameters]\nx = {default = 5, high = 2}", "at most 2"),
        (COMMAND + "[hyperparameters]\nx = 2027-01-01", "must be a number, text"),
        (COMMAND + "[hyperparameters]\nx = {defalt = 1}", r"\[hyperparameters.x\]: .* Did you mean 'default'"),
        (COMMAND + "[hyperparameters]\nx = {low = 1}", "'default' is missing"),
        (COMMAND + "[gate]\ncritical = [1]", r"\[gate\]: 'critical' must be a list of texts in quotes"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(InputError, match=f"experiment.toml: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("user", "{{qq}}", r"user prompt \(bot.py:TEXT\) has \{\{qq\}\}"),
        ("user", "{{q}} for {tier!r}", r"user prompt \(bot.py:TEXT\) has \{tier!r\}, which would reach the model"),
        ("rules", "{{q}}", r"rules prompt \(bot.py:TEXT\) would never be used"),
        ("system", "{{q}} as {json}", r"needs a `user` under \[prompts\]"),
    ],
)
def test_a_fault_in_a_constant_is_named_by_its_place(read, tmp_path, name, text, said):
    (tmp_path / "bot.py").write_text(f"TEXT = {text!r}")
    file = read(f'pipeline = "prompt"\ncheck = "exact"\nproblems = "c.csv"\n[prompts]\n{name} = "bot.py:TEXT"')
    case = ProblemSpec("one", {"q": "?", "tier": "gold", "expected": "!"})
    with pytest.raises(InputError, match=said):
        build_pipeline(file.kind, file.settings).check(file.version, [case])
