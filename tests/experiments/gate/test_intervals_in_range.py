from experiments.gate import Evidence, Policy, Sample, decide
from experiments.metric import Metric


def test_an_interval_stays_within_what_the_metric_can_do():
    wrong, right = Sample({"correctness": 0}), Sample({"correctness": 1})
    problem = Evidence("only", held_out=True, baseline=[wrong, right], candidate=[right, right])
    report = decide([problem], {"correctness": Metric(2)}, Policy(seeds=2))
    correctness = report.overall["metrics"]["correctness"]
    assert (correctness["low"], correctness["change"], correctness["high"]) == (-1, 0.5, 1)
    assert report.held_out["parent"]["high"] == 2
