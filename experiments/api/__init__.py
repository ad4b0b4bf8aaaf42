"""The API for experiments. Each operation finds its rows and calls the service that the pages call too."""

from ninja import Router

from experiments.api import (
    cases,
    exports,
    grades,
    iterations,
    model_settings,
    problems,
    review,
    setup,
    sweeps,
    trials,
    work,
)

router = Router()
for module in (setup, model_settings, work, trials, iterations, sweeps, grades, review, problems, cases, exports):
    router.add_router("", module.router)
