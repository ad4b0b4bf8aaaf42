import pytest

from experiments.errors import InputError
from experiments.problems.placeholders import check_columns, fill, input_columns, used_columns
from experiments.problems.problem import ProblemSpec

DATA = {"user": {"City": "Oslo", "pets": [{"name": "Rex"}]}, "items": '["a", "b"]', "vip": True, "a.b": "flat"}
CASE = ProblemSpec("one", DATA | {"expected": "secret"})
TEXT = r'{"a": {"b": 1}} {{"vip": 1}} style={{vip: 1}} {{1, 2}} \frac{{x+1}}{2} 100%} {#anchor} {{ a || b }}'


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{{user.city}} {{ user.pets[0].name }} {{items.1}} {{a.b}}", "Oslo Rex b flat"),
        ("{{ '{{' }}vip}} {{vip}}", "{{vip}} true"),
        ("{% raw %}{{nothing}} {% if vip %}{% endraw %}{{vip}}", "{{nothing}} {% if vip %}true"),
        (r"C:\{{user.city}} \boxed{{{items[0]}}}", r"C:\Oslo \boxed{a}"),
        (TEXT, TEXT),
    ],
)
def test_a_template_is_filled(template, filled):
    check_columns("user.md", template, [CASE])
    assert fill(template, input_columns(CASE)) == filled


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% if vip %}Dear{% endif %}", "{% if vip %}, which is a Jinja"),
        ("{%- for item in items -%}", "which is a Jinja"),
        ("{% if n % 2 %}", "which is a Jinja"),
        ("{# note #}", "a Jinja comment"),
        ("{{ items | join(', ') }}", "which is a filter"),
        ("{{#each items}}", "Handlebars"),
        ("{{> header}}", "Handlebars"),
        ("{{ user['city'] }}", "would not be filled"),
        ("{{ len(items) }}", "would not be filled"),
        ("{{- vip -}}", "would not be filled"),
        ("{{$vip}}", "would not be filled"),
        ("{{ .Vip }}", "would not be filled"),
        ("{{\nvip\n}}", "would not be filled"),
        ("{% raw %}{{vip}}", "no {% endraw %}"),
        ("{{user.town}}", "no such value in its column 'user'"),
        ("{{items[2]}}", "no such value"),
    ],
)
def test_what_would_reach_the_model_unfilled_is_refused_by_name(template, message):
    with pytest.raises(InputError, match=message):
        check_columns("user.md", template, [CASE])
    check_columns("user.md", template, [CASE], exempt=["*"])


def test_every_case_needs_a_nested_value():
    with pytest.raises(InputError, match="the case 'two'"):
        check_columns("user.md", "{{user.city}}", [CASE, ProblemSpec("two", CASE.data | {"user": None})])


def test_only_what_a_template_reaches_is_used():
    assert used_columns("{{User.city}} {% raw %}{{vip}}{% endraw %}", input_columns(CASE)) == {"user.city": "Oslo"}
