import pytest

from experiments.providers.reasoning import split_reasoning


@pytest.mark.parametrize(
    ("text", "answer", "reasoning"),
    [
        ("<think>Is it 41? No.</think>\n\n42", "42", "Is it 41? No."),
        ("\n<THINK>\nhm\n</THINK>42", "42", "hm"),
        ("<think></think>42", "42", ""),
        ("<thinking>a</thinking> <reasoning>b</reasoning>42", "42", "a\n\nb"),
        ("<think>It may be 42, or", "", "It may be 42, or"),
        ("It may be 41.\n</think>\n42", "42", "It may be 41."),
        ("[THINK]hm[/THINK]42", "42", "hm"),
        ("◁think▷hm◁/think▷42", "42", "hm"),
        ("<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>42", "42", "hm"),
        ("<think>hm</think>Close it with </think>.", "Close it with </think>.", "hm"),
    ],
)
def test_reasoning_is_split_off(text, answer, reasoning):
    assert split_reasoning(text) == (answer, reasoning)


@pytest.mark.parametrize(
    "text",
    [
        "  42\n",
        "Models write <think>this</think> first.",
        "Strip the `</think>` tag.",
        '{"tip": "End with </think> always."}',
        "```xml\n</think>\n```",
        "<thinker>Rodin</thinker>",
    ],
)
def test_an_answer_may_speak_of_tags(text):
    assert split_reasoning(text) == (text, "")
