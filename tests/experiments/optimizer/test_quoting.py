from dataclasses import replace

import pytest

from experiments.optimizer.answers import Answers
from experiments.optimizer.invariants import edit_violations, violations
from experiments.optimizer.quoting import Questions
from tests.experiments.optimizer.benchmark import PARENT, PIPELINE, case, edited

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
    case("sum", "12 + 30", "42"),
    case("T0042", "Nothing works since this morning", "outage"),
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
        ("I was chraged twise for one ordr of gardn chairs", ["twice"]),
        ("Q: 12 + 30\nA: 42", ["sum"]),
        ("T0042 -> outage", ["T0042"]),
        ("Write sums as 12 + 30, with spaces. A name is like T0042.", []),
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


def test_an_example_from_a_patterned_set_quotes_itself_and_not_its_siblings():
    things = "an apple, a drum, two cats, a lamp, three figs, a flute, a bed, four eggs, a goat"
    asked = [f"I have {things}, and {last}. How many things?" for last in ("a pen", "six hats")]
    questions = Questions([case(str(n), text, "9") for n, text in enumerate(asked)])
    assert [problem.name for problem in questions.quoted(f"Q: {asked[0]}\nA: 9")] == ["0"]
    assert len(questions.quoted("\n".join(asked))) == 2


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


@pytest.mark.parametrize(
    ("value_of", "is_refused"),
    [
        (lambda n, label: label, True),
        (lambda n, label: n % 3, True),
        (lambda n, label: f"{label}/{n}.txt", True),
        (lambda n, label: "a stolen card" if label == "fraud" else "", True),
        (lambda n, label: "mail" if n % 2 else "chat", False),
        (lambda n, label: "fraud, billing or other", False),
        (lambda n, label: f"Order {n}", False),
    ],
)
@pytest.mark.parametrize("column", ["category", "note"])
def test_an_edit_cant_bring_in_a_column_that_gives_the_answer_away(column, value_of, is_refused):
    problems = labelled(lambda n, label: str(value_of(n, label)))
    if column == "note":
        problems = [replace(each, category="", data=each.data | {"note": each.category}) for each in problems]
    using = edited(system="Heed {{" + column + "}}.")
    assert ("gives the answer away" in " ".join(edit_violations(PIPELINE, PARENT, using, problems))) == is_refused
    assert not edit_violations(PIPELINE, using, edited(using, user="Say: {{question}}"), problems)
