from dataclasses import replace

from experiments.pipelines.prompts import VersionSpec
from experiments.views.changes import ChangedPart, changed_parts


def test_each_kind_of_change_is_a_part_with_its_scope():
    before = VersionSpec({"a": "one", "b": "two"}, {"old": {"a": "gone"}}, {"rounds": 3}, {"writer": "practice"})
    after = replace(
        before,
        templates={"a": "one", "b": "three"},
        guidance={"x": {"a": "new"}, "y": {"a": "new"}},
        hyperparameters={"rounds": 4},
    )
    assert changed_parts(before, after) == [
        ChangedPart("a guidance", "gone", "", ("old",)),
        ChangedPart("a guidance", "", "new", ("x", "y")),
        ChangedPart("b template", "two", "three"),
        ChangedPart("Hyperparameters", "rounds = 3", "rounds = 4"),
    ]
