"""Your own code. Kibitzer calls `answer` once for each trial, and grades what it returns."""


def answer(case, prompts):
    """`case` has the case's columns without the right answer, and `prompts` has each template, filled in.

    Call your model here, and return its text. To have the call priced, return this instead:
    {"output": text, "usage": {"model": "gpt-4o-mini", "input_tokens": 120, "output_tokens": 8}}

    This one needs no model: it follows lines such as "billing: invoice, refund".
    """
    message = case["message"].lower()
    for line in prompts["routing"].lower().splitlines():
        queue, _, words = line.partition(":")
        if any(word.strip() in message for word in words.split(",") if word.strip()):
            return queue.strip()
    return "unknown"
