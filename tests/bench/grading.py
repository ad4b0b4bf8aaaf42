"""Grading: CPU per call with three checks, and regrading stored answers under three others."""

import re

from tests.bench._harness import UNLIMITED, fresh_lab, ours, peer_cpu_per_call
from tests.mock_model import MockModel, prompt_of

REPLY = (
    "Let me work through this step by step. There are 12 boxes with 8 items in each, which makes 12 * 8 = 96 items. "
    "After taking away the 14 that were sold and adding the new delivery, we can count what is left [1].\n\n"
    "This is a billing matter rather than a technical one. So the answer is {}."
)
SETTINGS = 'pipeline = "prompt"\nmodel = "openai:gpt-4o"\n'
FIRST = """checks = [
    {type = "number"}, {type = "not-contains", value = "{{secret}}"}, {type = "max-length", value = 400}]"""
SECOND = """checks = [
    {type = "number"}, {type = "label", value = "{{queue}}"}, {type = "regex", value = '\\[\\d\\]'}]"""
MOST_ANSWERS = 100_000


def reply(body):
    return REPLY.format(re.search(r"#(\d+)#", prompt_of(body))[1])


def measure(large):
    cases, seeds = (10_000, 10) if large else (1000, 2)
    answers = cases * seeds
    with MockModel(reply, record=False) as mock, fresh_lab(mock) as lab:
        for name, size in (("one", 1), ("many", cases)):
            rows = "".join(f"c{n},#{n}#,{n},key-{n}-x,{('billing', 'technical')[n % 2]}\n" for n in range(size))
            lab._experiment(name, f"id,question,expected,secret,queue\n{rows}", SETTINGS + FIRST)
        _, start_up, whole = (
            ours(f"run {name} --seeds {count} --concurrency 64 {UNLIMITED}", lab).cpu
            for name, count in (("one", 1), ("one", 1), ("many", seeds))
        )
        assert lab.count("trial WHERE status = 'PASSED'") == answers + 2
        file = lab.folder / "many.toml"
        file.write_text(file.read_text().replace(FIRST, SECOND))
        regrade = ours("regrade many", lab)
        assert (mock.count, lab.count("trial WHERE status = 'FAILED'")) == (answers + 2, answers // 2)
    ms, peer = (whole - start_up) / answers * 1000, peer_cpu_per_call("dspy", cases)
    return [
        (
            f"three checks, {answers:,} calls, CPU per call",
            f"{ms:.2f} ms; DSPy {peer:.2f} ms",
            "a quarter",
            ms <= peer / 4,
        ),
        (
            f"regrading {answers:,} answers with three checks",
            f"{regrade.seconds:.1f} s; {regrade.cpu:.1f} s of CPU",
            f"a minute for {MOST_ANSWERS:,}",
            regrade.seconds - start_up < 60 * answers / MOST_ANSWERS,
        ),
    ]
