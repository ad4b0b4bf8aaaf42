"""The prompt pipeline through `kibitzer run`, every trace stored: CPU per call, and calls per second."""

from tests.bench._harness import UNLIMITED, TimedModel, fresh_lab, ours, peer_cpu_per_call


def measure(large):
    return [cpu_per_call(10_000 if large else 1000), throughput(0.2, 64, 60 if large else 20), throughput(2, 256, 5)]


def cpu_per_call(cases):
    with TimedModel(0) as mock, fresh_lab(mock) as lab:
        lab.quiz("one", 1)
        lab.quiz("many", cases)
        runs = ("one", "one", "many")
        _, start_up, whole = (ours(f"run {name} --seeds 1 --concurrency 64 {UNLIMITED}", lab).cpu for name in runs)
        assert lab.count("trace") == lab.count("reply") == cases + 2
    ms, peer = (whole - start_up) / cases * 1000, peer_cpu_per_call("dspy", cases)
    measured = f"{ms:.2f} ms ({whole / cases * 1000:.2f} with start-up); DSPy {peer:.2f} ms"
    return f"prompt pipeline, {cases:,} cases, CPU per call", measured, "half of DSPy's", ms <= peer / 2


def throughput(delay, concurrency, waves):
    with TimedModel(delay) as mock, fresh_lab(mock) as lab:
        lab.quiz("quiz", concurrency * waves)
        ours(f"run quiz --seeds 1 --concurrency {concurrency} {UNLIMITED}", lab)
        assert mock.peak == concurrency
    share = mock.calls_per_second / (concurrency / delay)
    return f"{delay:g} s mock, concurrency {concurrency}, of the ideal rate", f"{share:.1%}", "90%", share >= 0.9
