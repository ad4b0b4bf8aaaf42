import subprocess
import sys

import pytest

from experiments.errors import InputError
from experiments.providers.registry import (
    account_of,
    check_spec,
    default_concurrency,
    is_simulated,
    open_provider,
    price,
)


@pytest.mark.parametrize(
    "spec", ["practice", "openai:org/model-1.5", "ollama:qwen3:4b", "claude-cli:sonnet[1m]", "anthropic:claude-x"]
)
def test_good_specs(spec):
    check_spec(spec)
    assert default_concurrency(spec) >= 1
    assert is_simulated(spec) == (spec == "practice")


@pytest.mark.parametrize("spec", ["", "gpt-4o", "openai:", "practice:x", "claude-cli:--help", "openai:a b", "x:y"])
def test_bad_specs(spec):
    with pytest.raises(InputError, match="doesn't name a model"):
        check_spec(spec)


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_bad_timeout(monkeypatch, seconds):
    monkeypatch.setenv("KIBITZER_MODEL_TIMEOUT", seconds)
    with pytest.raises(InputError, match="KIBITZER_MODEL_TIMEOUT"):
        check_spec("openai:local")


def test_an_account_is_the_address_and_the_key(mock, monkeypatch):
    first = account_of("openai:a")
    assert account_of("openai:b") == first
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    assert account_of("openai:a") != first
    monkeypatch.delenv("OPENAI_API_KEY")
    keyless = account_of("openai:a")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{mock.url}/v2")
    assert len({first, keyless, account_of("openai:a")}) == 3


def test_only_the_vendors_own_address_needs_a_key(mock, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert open_provider("openai:a").endpoint.fault is None
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert str(open_provider("openai:a").endpoint.fault) == "OPENAI_API_KEY isn't set."


@pytest.mark.parametrize(
    ("host", "url"),
    [("localhost", "http://localhost:11434"), (":99", "http://127.0.0.1:99"), ("https://a.test/", "https://a.test")],
)
def test_ollamas_notation(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert open_provider("ollama:a").address == url


def test_prices(mock):
    assert price("openai:never-heard-of-it", 1000, 1000) is None
    assert price("ollama:gpt-4o", 1000, 1000) == price("practice", 1000, 1000) == 0
    assert price("claude-cli:sonnet", 1000, 1000) > 0
    # A total over many calls isn't charged at the rate for prompts beyond 200,000 tokens.
    assert price("anthropic:claude-sonnet-4-5", 10**6, 10**6) == pytest.approx(3 + 15)


def test_the_registry_loads_no_heavy_library():
    script = "import sys, experiments.providers.registry; print({'aiohttp', 'genai_prices'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
