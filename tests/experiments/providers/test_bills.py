"""Prices, the prefix cache and the flex tier, against a mock that keeps its own bill."""

from datetime import UTC, datetime

import pytest
from genai_prices.data_snapshot import get_snapshot

from experiments.providers.base import Image, Message, Outage, Request, Tool
from experiments.providers.prices import Billing, Price, Tariff
from experiments.providers.registry import open_provider, price
from experiments.providers.usage import Usage
from tests.billing_mock import BillingModel
from tests.experiments.providers.calling import ask, ask_in_turn, asking, call, with_provider
from tests.mock_model import Fault, error

RULES = "Follow the rules. " * 1000
CACHING = ["anthropic:claude-sonnet-4-6", "openai:gpt-6-sol", "openai-responses:gpt-6-sol"]


@pytest.fixture
def vendor(monkeypatch):
    with BillingModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


def answered(**fields):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100} | fields.pop("usage", {})
    return lambda body: Fault(200, {"choices": [{"message": {"content": "42"}}], "usage": usage} | fields)


@pytest.mark.parametrize("spec", CACHING)
def test_a_shared_prefix_is_cached_and_the_bill_is_the_vendors(vendor, spec):
    replies = ask_in_turn(spec, *(asking(f"Case {n}", RULES) for n in range(20)))
    assert sum(reply.cost for reply in replies) == pytest.approx(vendor.bill)
    assert sum(reply.full_cost for reply in replies) == pytest.approx(vendor.undiscounted)
    assert vendor.bill < vendor.undiscounted / 5
    assert replies[0].cache_saving < 0 < replies[1].cache_saving


@pytest.mark.parametrize("spec", CACHING)
def test_prompts_that_share_nothing_pay_next_to_no_surcharge(vendor, spec):
    ask_in_turn(spec, *(asking(f"Case {n} {RULES}") for n in range(3)))
    assert vendor.bill == pytest.approx(vendor.undiscounted)
    replies = ask_in_turn(spec, *(asking("Go.", f"Case {n} {RULES}") for n in range(10)))
    assert [reply.cache_saving < 0 for reply in replies] == [True] * 2 + [False] * 8


def test_which_requests_share_a_prefix(mock):
    provider = open_provider("anthropic:m")
    first, second, tooled, short = (
        provider.shared_prefix(provider.sized(request))
        for request in (asking("a", RULES), asking("b", RULES), asking("a", RULES, tools=(Tool("t"),)), asking("a"))
    )
    assert (first, short) == (second, None)
    assert None not in (first, tooled) and first != tooled
    assert open_provider("ollama:m").shared_prefix(asking("a", RULES)) is None


def test_a_server_that_refuses_cache_marks_is_asked_without(mock):
    refusal = error(400, "x", "Unknown parameter: 'prompt_cache_options'.")
    mock.reply = lambda body: refusal if "prompt_cache_options" in body else "42"
    assert ask_in_turn("openai:gpt-6-sol", asking("a", RULES))[0].text == "42"
    assert mock.requests[-1]["messages"][0]["content"] == RULES


def test_flex_halves_the_bill(vendor):
    replies = ask_in_turn("openai:gpt-6-sol", *[asking("a", RULES)] * 3, billing=Billing(flex=True))
    assert sum(reply.cost for reply in replies) == pytest.approx(vendor.bill)
    assert sum(reply.full_cost for reply in replies) == pytest.approx(vendor.undiscounted)
    assert all(reply.flex_saving == pytest.approx(reply.cost) for reply in replies)
    assert open_provider("openai:gpt-6-sol", Billing(flex=True)).timeout == 900


def test_a_model_without_flex_is_billed_as_usual_and_that_is_said(mock, caplog):
    mock.reply = lambda body: error(400, "x", "Invalid service_tier argument") if "service_tier" in body else "42"
    (reply,) = ask_in_turn("openai:gpt-4o", asking("a"), billing=Billing(flex=True))
    assert (reply.text, reply.flex_saving) == ("42", 0)
    assert "gpt-4o has no flex tier" in caplog.text


@pytest.mark.parametrize("spec", CACHING)
def test_the_worst_cost_covers_a_write_to_the_cache(vendor, spec):
    async def both(provider):
        request = asking("a", RULES, max_tokens=1)
        return provider.worst_cost(request), price(spec, len(RULES), 1)

    worst, uncached = with_provider(spec, both)
    assert 1.25 * uncached * 0.99 < worst < 1.3 * uncached


def test_an_image_is_bounded_by_its_tokens_and_not_its_bytes(mock):
    def worst(url):
        return open_provider("openai:gpt-4o").worst_cost(Request("answerer", (Message("user", (Image(url),)),)))

    assert (
        worst("https://a.test/a.png")
        == worst("data:image/png;base64," + "A" * 10**6)
        > price("openai:gpt-4o", 48_169, 0)
    )


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("openai/gpt-4o", "gpt-4o"),
        ("azure/gpt-4o", "gpt-4o"),
        ("my-gateway/team/gpt-4o", "gpt-4o"),
        ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5"),
        ("openrouter/anthropic/claude-haiku-4.5", "claude-haiku-4-5"),
        ("bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
        ("vertex_ai/claude-haiku-4-5@20251001", "claude-haiku-4-5"),
        ("models/gemini-2.5-flash", "gemini-2.5-flash"),
    ],
)
def test_prices_behind_a_gateways_prefix(mock, name, plain):
    assert price(f"openai:{name}", 1000, 100) == pytest.approx(price(f"openai:{plain}", 1000, 100))
    assert price(f"openai:{plain}", 1000, 100) > 0


@pytest.mark.parametrize("seller", ["openai", "anthropic", "google", "perplexity", "x-ai", "mistral"])
def test_the_sum_is_the_price_lists_own(seller):
    usages = [Usage(1000, 100), Usage(5000, 10, 3000, 1500, 500), Usage(200_000, 10), Usage(300_000, 10, 9000, 800)]
    for info in get_snapshot().find_provider(None, seller, None).models:
        for usage in usages:
            theirs = info.get_prices(datetime.now(UTC)).calc_price(usage)["total_price"]
            assert Tariff(info, False).cost(usage) == pytest.approx(float(theirs)), (info.id, usage)


def test_a_given_price(mock):
    billing = Billing({"openai:mine": Price(2, 10, cached_input=0.5), "openai:gpt-4o": Price(0, 0)})
    mock.reply = answered(usage={"prompt_tokens_details": {"cached_tokens": 800}})
    (reply,) = ask_in_turn("openai:mine", asking("a"), billing=billing)
    assert (reply.cost, reply.full_cost) == pytest.approx((0.0018, 0.003))
    assert price("openai:gpt-4o", 1000, 100, billing=billing) == 0
    assert price("openai:other", 1000, 100, billing=billing) is None
    assert billing.tariff("mine") is not None


def test_a_deployment_has_a_price_once_it_has_answered(mock):
    async def before_and_after(provider):
        before = provider.worst_cost(asking("a"))
        await ask(provider, asking("a"))
        return before, provider.worst_cost(asking("a"))

    mock.reply = answered(model="gpt-4o-2024-08-06")
    assert with_provider("openai:prod", before_and_after) == (
        None,
        open_provider("openai:gpt-4o").worst_cost(asking("a")),
    )


@pytest.mark.parametrize(
    ("model", "fields", "cost"),
    [
        ("unlisted", {"usage": {"cost": 0.5}}, 0.5),
        ("gpt-4o", {"usage": {"cost": 0}}, 0),
        ("gpt-4o", {"usage": {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}}, 2.1),
        ("gpt-4o", {"usage": {"cost": "a lot"}}, 0.0035),
        ("gpt-4o", {"service_tier": "priority"}, 0.00595),
        ("gpt-5-mini", {"service_tier": "flex"}, 0.000225),
    ],
)
def test_the_providers_own_figure(mock, model, fields, cost):
    mock.reply = answered(**fields)
    assert call(f"openai:{model}", asking("a")).cost == pytest.approx(cost)


def test_a_bill_above_the_list_raises_the_worst_cost(mock):
    async def rise(provider):
        before = provider.worst_cost(asking("a"))
        await provider.complete(asking("a"))
        return provider.worst_cost(asking("a")) / before

    mock.reply = answered(usage={"cost": 0.007})
    assert with_provider("openai:gpt-4o", rise) == pytest.approx(2)


@pytest.mark.parametrize(
    ("status", "billed"),
    [(429, False), (401, False), (503, False), (529, False), (500, True), (504, True), (200, True)],
)
def test_which_failures_may_have_been_billed(mock, status, billed):
    mock.reply = lambda body: Fault(status, "Something went wrong.")
    with pytest.raises(Outage) as raised:
        call("openai:m")
    assert raised.value.maybe_billed == billed
