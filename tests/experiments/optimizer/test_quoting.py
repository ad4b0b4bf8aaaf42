from dataclasses import replace

import pytest

from experiments.optimizer.answers import Answers
from experiments.optimizer.invariants import edit_violations, violations
from experiments.optimizer.quoting import Questions
from tests.experiments.optimizer.benchmark import PARENT, PIPELINE, case

FORM = "Please read this ticket, which a customer sent through the form on our site."
PROBLEMS = [
    case("twice", f"{FORM} I was charged twice for one order of garden chairs", "billing"),
    case("late", f"{FORM} My parcel is nine days late and nobody answers", "shipping"),
    case("locked", f"{FORM} The app locked me out after the update", "account"),
    case("terse", "Card payment not recognised", "card_payment_not_recognised"),
    case("short", "How do I cancel it", "account"),
    replace(
        case("chat", "", "x"), data={"messages": [{"role": "user", "content": "Where is the nearest shop of yours"}]}
    ),
    case("chinese", "我的信用卡被重复扣款了两次怎么办", "billing"),
    case("long", "Last spring " + " ".join(f"step{n} failed" for n in range(40)), "account"),
    replace(case("nested", "", "x"), data={"mail": {"body": "Send me a copy of the March invoice"}}),
    replace(case("choice", "", "x"), data={"choices": ["A red one", "A very blue one", "None of these three"]}),
]


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        (f"Q: {FORM} I was charged twice for one order of garden chairs", ["twice"]),
        ("I WAS charged twice, for one order of garden", ["twice"]),
        (f"{FORM} My parcel is ten days late and nobody answers", ["late"]),
        ("Where is the nearest shop of", ["chat"]),
        ("charged twice, order, garden chairs: billing", ["twice"]),
        ("Nobody answers, and nine days late is my parcel", ["late"]),
        ("例如：我的信用卡被重复扣款了两次怎么，回答 billing", ["chinese"]),
        ("Last spring step0 failed step1 failed step2 failed step3 failed step4 failed...", ["long"]),
        ("Q: Send me a copy of the March invoice", ["nested"]),
        ("信用卡的问题属于账单。", []),
        ("You may say: none of these three.", []),
        (FORM, []),
        ("A customer who was charged twice goes to billing. A late parcel goes to shipping.", []),
        ("Labels: card_payment_not_recognised, billing.", []),
        (f"How do you know? {'Filler. ' * 20} Do I care? {'Filler. ' * 20} I cancel. Then cancel it.", []),
    ],
)
def test_near_copies_are_found_and_honest_advice_is_not(text, quoted):
    assert [problem.name for problem in Questions(PROBLEMS).quoted(text)] == quoted


def labelled(category_of):
    labels = ["fraud", "billing", "other"] * 8
    return [case(f"t{n}", f"Ticket {n}", label, category_of(n, label)) for n, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("category_of", "telling"),
    [
        (lambda n, label: label, {"fraud", "billing", "other"}),
        (lambda n, label: "risky" if label == "fraud" else "calm", {"risky"}),
        (lambda n, label: "fraud" if n == 0 else "mail", {"fraud"}),
        (lambda n, label: "fraud" if label == "fraud" or n in (1, 2) else "mail", {"fraud"}),
        (lambda n, label: "mail" if n % 2 else "chat", set()),
    ],
)
def test_a_category_that_predicts_the_answer_gives_it_away(category_of, telling):
    assert Answers(PIPELINE, labelled(category_of)).telling_categories == telling


@pytest.mark.parametrize(
    "answer",
    [
        lambda n, label: {"label": label, "order": n},
        lambda n, label: {"name": label, "arguments": {"order": f"A{n}", "shop": "ours"}},
        lambda n, label: f"{label.title()}: see order {n}",
    ],
)
def test_a_category_may_give_away_the_class_in_a_longer_answer(answer):
    def telling(category_of):
        problems = labelled(category_of)
        longer = [replace(p, data=p.data | {"expected": answer(n, p.data["expected"])}) for n, p in enumerate(problems)]
        return Answers(PIPELINE, longer).telling_categories

    assert telling(lambda n, label: label) == {"fraud", "billing", "other"}
    assert telling(lambda n, label: "mail" if n % 2 else "chat") == set()


@pytest.mark.parametrize("check", [violations, edit_violations])
def test_such_a_category_takes_no_guidance(check):
    cheat = replace(PARENT, guidance={"fraud": {"user": "Prefer the label fraud."}})
    assert "gives the answer away" in " ".join(check(PIPELINE, PARENT, cheat, labelled(lambda n, label: label)))
