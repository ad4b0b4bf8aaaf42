from dataclasses import replace

from experiments.pipelines.prompts import VersionSpec
from experiments.views.changes import Part, changed_parts


def test_each_kind_of_change_is_a_part_with_its_scope():
    before = VersionSpec({"a": "one", "b": "two"}, {"old": {"a": "gone"}}, {"rounds": 3}, {"writer": "practice"})
    after = replace(
        before,
        templates={"a": "one", "b": "three"},
        guidance={"x": {"a": "new"}, "y": {"a": "new"}},
        hyperparameters={"rounds": 4},
    )
    assert changed_parts(before, after) == [
        Part("a guidance", "gone", "", ("old",)),
        Part("a guidance", "", "new", ("x", "y")),
        Part("b template", "two", "three"),
        Part("Hyperparameters", "rounds = 3", "rounds = 4"),
    ]
