"""The limits that a person sets on a piece of work, and whether they can be kept."""

from dataclasses import asdict, dataclass, field

from experiments.errors import InputError
from experiments.models import Work
from experiments.providers.registry import price
from experiments.runner.leases import environment_digest

BOUNDS = {"budget": (0, 1e9), "max_trials": (0, 10**9), "max_tokens": (0, 10**15), "concurrency": (1, 1024)}


@dataclass(frozen=True)
class Limits:
    """Totals for one piece of work. None is the default, or on resuming, no change."""

    budget: float | None = None
    max_trials: int | None = None
    max_tokens: int | None = None
    concurrency: int | None = None
    # Commands set it: only workers with the same addresses and keys as this process may join in.
    from_this_environment: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            low, high = BOUNDS[name]
            if not low <= value <= high:
                raise InputError(f"The {name.replace('_', ' ')} must be from {low} to {high:,.0f}.", field=name)

    def given(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if name in BOUNDS and value is not None}


def apply_limits(work: Work, limits: Limits) -> None:
    vars(work).update(limits.given())
    work.limits_given = sorted({*work.limits_given, *limits.given()})
    work.environment = environment_digest(work) if limits.from_this_environment else ""
    work.awaited = work.awaited or limits.from_this_environment
    if "budget" in work.limits_given and "max_tokens" not in work.limits_given:
        _need_prices(
            work,
            work.model_specs,
            f"The ${work.budget:g} budget can't be kept",
            " Or limit its tokens instead, with --max-tokens.",
        )
    if work.weights.get("cost", {}).get("weight") and not work.experiment.runs_users_program:
        measuring = {*work.experiment.pipeline.grader.models.values(), work.options.get("model")}
        left_out = measuring - set(work.experiment.live_version.spec.models.values())
        _need_prices(work, sorted(set(work.model_specs) - left_out), "The metric `cost` can't be weighted")


def _need_prices(work: Work, specs: list[str], consequence: str, other_way: str = "") -> None:
    """A name that the price list lacks will do if its replies have had a price, as a deployment's may."""
    experiment = work.experiment
    for spec in specs:
        if price(spec, 1, 1, billing=experiment.billing) is None:
            earlier = experiment.trials.latest_reply(spec)
            if earlier is None or earlier.cost is None:
                raise InputError(
                    f"{consequence}, because the price of {spec} is unknown. Give it in the experiment file, in "
                    f'dollars per million tokens: under [prices."{spec}"], write lines such as `input = 0.5` and '
                    f"`output = 1.5`. Or give it on the Models tab, or with "
                    f"`kibitzer models {experiment} --price {spec} 0.5 1.5`.{other_way}"
                )
