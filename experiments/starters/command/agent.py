"""One trial of your agent: a case comes in on standard input, and metrics go out on the last line."""

import json
import sys


def route(message: str, instructions: str) -> str | None:
    """Put your own agent here. This one needs no model: it follows lines such as "billing: invoice, refund"."""
    for line in instructions.splitlines():
        queue, _, words = line.partition(":")
        if any(word.strip() and word.strip().lower() in message.lower() for word in words.split(",")):
            return queue.strip()
    return None


def main() -> None:
    trial = json.load(sys.stdin)
    case = trial["problem"]
    # If your model can't be reached or its quota is spent, call sys.exit(75): the run pauses and nothing is scored.
    queue = route(case["message"], trial["prompts"]["routing"])
    report = {
        "metrics": {"correctness": queue == case["expected"], "answered": queue is not None},
        "cost": 0.0,  # In dollars; it counts against --budget.
        "log": f"Routed to {queue}.",  # The optimizer reads this.
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
