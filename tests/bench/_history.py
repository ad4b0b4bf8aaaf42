"""Databases as heavy use leaves them: python -m tests.bench._history TRACES ITERATIONS PROBLEMS, into KIBITZER_HOME.

One iteration is really measured, on the practice model, and the rest are copies of its rows.
"""

import gc
import json
import sys
import time
from dataclasses import replace
from itertools import cycle, islice


def measured_iteration(experiment, template, advice, seeds):
    from experiments.runner.foreground import finish
    from experiments.services import start
    from experiments.services.limits import Limits

    live = experiment.live_version.spec
    spec = replace(live, templates=live.templates | {template: f"{live.templates[template]}\n\n{advice}"})
    iteration = start.propose(experiment, spec, advice, None, Limits(), policy={"seeds": seeds})
    finish(iteration.work)
    iteration.refresh_from_db()
    return iteration


def copy_of(row, **changes):
    values = {
        field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields if not field.primary_key
    }
    return type(row).objects.create(**values | changes)


def copy_trials(originals, count, run):
    """`count` trials for the run, each with the result and trace of one of the originals."""
    from django.db import connection

    from experiments.models import Trial
    from experiments.models.bulk import insert_rows
    from experiments.planning.trials import add_trials

    chosen = list(islice(cycle(originals), count))
    shared = Trial(
        experiment=run.experiment,
        version=run.version,
        work=run.work,
        fingerprint=f"copy-{run.pk}",
        state="done",
        cost=0.0,
        finished_at=run.created_at,
    )
    insert_rows(
        shared,
        ["revision_id", "seed", "status", "metrics", "diagnoses"],
        (
            (
                trial.revision_id,
                1 + place // len(originals),
                trial.status,
                *map(json.dumps, (trial.metrics, trial.diagnoses)),
            )
            for place, trial in enumerate(chosen)
        ),
    )
    ids = list(run.work.trials.order_by("id").values_list("id", flat=True))
    with connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO experiments_trace (trial_id, data) SELECT %s, data FROM experiments_trace WHERE trial_id = %s",
            [(new, old.pk) for new, old in zip(ids, chosen, strict=True)],
        )
    add_trials(run, ids)
    return ids


def lengthen(first, traces, iterations):
    """Adds a line of iterations after `first`, the last fifth a stack that awaits review, and one long run."""
    from django.db import transaction

    from experiments.access.roles import local_owner
    from experiments.models import Activation, Decision, ProblemResult
    from experiments.models.bulk import insert_rows
    from experiments.planning.summary import finish_run, summarize_run
    from experiments.planning.trials import add_trials

    experiment, owner = first.experiment, local_owner()
    runs = {run.purpose: run for run in first.runs.all()}
    originals = list({trial.revision_id: trial for trial in runs["candidate"].trials.order_by("id")}.values())
    results = [(result.revision_id, result.rank, json.dumps(result.row)) for result in first.measurement.problems.all()]
    last, last_trials = experiment.iterations.latest("id"), [trial.pk for trial in originals]
    with transaction.atomic():
        for number in range(last.number + 1, last.number + iterations + 1):
            approved = number <= iterations * 0.8
            content = first.candidate.content
            content = content | {
                "templates": {name: f"{text}\nStep {number}." for name, text in content["templates"].items()}
            }
            version = copy_of(first.candidate, number=number + 1, digest=f"copy-{number}", content=content)
            work = copy_of(first.work)
            item = copy_of(first.item, state="approved" if approved else "awaiting", verdict="better")
            line = {"parent_id": last.candidate_id, "candidate_id": version.pk, "base_id": last.pk}
            last = copy_of(first, number=number, item_id=item.pk, work_id=work.pk, measurement_id=None, **line)
            item.url = last.get_absolute_url()
            item.save()
            own = {"work_id": work.pk, "iteration_id": last.pk, "planned": 0}
            add_trials(copy_of(runs["baseline"], version_id=last.parent_id, **own), last_trials)
            candidate = copy_of(runs["candidate"], version_id=version.pk, **own)
            last_trials = copy_trials(originals, traces * 4 // 5 // iterations, candidate)
            last.measurement = copy_of(first.measurement, iteration_id=last.pk, verdict="better")
            last.save()
            insert_rows(ProblemResult(measurement=last.measurement), ["revision_id", "rank", "row"], results)
            if approved:
                decision = Decision.objects.create(item=item, approved=True, by=owner)
                Activation.objects.create(experiment=experiment, version=version, decision=decision)
                experiment.live = version
        experiment.save()
        work = copy_of(first.work, kind="run", options={"seeds": traces // 5 // len(originals)})
        own = {"work_id": work.pk, "iteration_id": None, "planned": 0, "version_id": experiment.live_id}
        run = copy_of(runs["candidate"], purpose="benchmark", **own)
        copy_trials(originals, traces // 5, run)
        finish_run(run, summarize_run(run))


def deep_experiment(traces, iterations):
    from experiments.practice.advice import CALLING
    from experiments.services.experiments import create_experiment

    lengthen(measured_iteration(create_experiment("deep"), "writer", CALLING, 2), traces, iterations)


def wide_experiment(problems):
    """A classifier with ten traces a case: an iteration of two seeds, a run of six, and a run that is paused."""
    from experiments.runner.foreground import finish
    from experiments.services import control, start
    from experiments.services.limits import Limits
    from tests.tickets import make_tickets

    experiment = make_tickets("wide", "practice", problems)
    measured_iteration(experiment, "user", "Think it through.", 2)
    finish(start.start_run(experiment, 6, Limits()))
    control.pause(start.start_run(experiment, 3, Limits()))


def addresses(name):
    """Every page and list of the API, for that experiment's first iteration and its latest of everything."""
    from experiments.services.experiments import get_experiment

    experiment = get_experiment(name)
    first, iteration = experiment.iterations.earliest("id"), experiment.iterations.latest("id")
    run, before, after = experiment.runs.latest("id"), *iteration.runs.order_by("id")[:2]
    trial = first.runs.get(purpose="candidate").trials.select_related("revision").earliest("id")
    problem, home, live = trial.revision.problem_id, f"/experiments/{name}", experiment.live.number
    tabs = ("", "versions/", "runs/", "problems/", "problems/?q=1", "problems/?q=parcel", f"problems/{problem}/")
    tabs += ("models/", "spending/", "scoring/", "top-up/", "sweeps/new/", "manage/")
    finished = experiment.runs.filter(state="finished").latest("id")
    of_cases = []
    if experiment.problem_set.kind == "cases":
        narrowed = ("show=failing&page=9", "show=passing", "q=parcel", "q=nowhere", "category=chat&label=billing")
        of_cases = [f"{row.get_absolute_url()}?{query}" for row in (iteration, finished) for query in narrowed]
        of_cases += [f"/runs/{finished.pk}/?show={tab}" for tab in ("flaky", "never", "seeds")]
        of_cases += [f"/runs/{run.pk}/?show=failing", f"/trials/{trial.pk}/new-case/", f"{home}/checks/"]
    return [
        *of_cases,
        *("/", "/?show=closed", "/?show=stale", f"/?subject={name}&verdict=better", "/experiments/", "/new/"),
        *(f"{home}/{tab}" for tab in tabs),
        *(f"{home}/{form}" for form in (f"versions/{live}/", f"versions/{live}/edit/", "runs/new/", "campaigns/new/")),
        *(f"/iterations/{iteration.pk}/{rest}" for rest in ("", "?page=200", f"problems/{trial.revision_id}/")),
        *(f"/runs/{pk}/" for pk in (run.pk, after.pk, finished.pk)),
        *(f"/runs/compare/?a={before.pk}&b={pk}" for pk in (after.pk, run.pk, finished.pk)),
        *(f"/trials/{trial.pk}/", f"/trials/{trial.pk}/calls/", f"/work/{run.work_id}/", f"/work/{iteration.work_id}/"),
        *(f"/api/{rows}" for rows in ("queue", "experiments", "problem-sets", "problems", "trials", "work")),
        *(f"/api/{rows}?experiment={name}" for rows in ("iterations", "runs", "trials", "work")),
        *(f"/api{home}/versions", f"/api{home}/history", f"/api/iterations/{iteration.pk}/problems"),
        *(f"/api/runs/{run.pk}", f"/api/trials?run={run.pk}", f"/api/trials/{trial.pk}/replies"),
    ]


def action_times(name):
    """Milliseconds of CPU for what a reviewer does to the cases. Nothing of it is kept."""
    from django.db import transaction
    from django.test import Client

    from experiments.access.roles import local_owner
    from experiments.services import cases, grades, top_up
    from experiments.services.experiments import get_experiment
    from experiments.services.limits import Limits

    owner, client, times = local_owner(), Client(HTTP_HOST="localhost"), {}
    client.force_login(owner)
    run = get_experiment(name).runs.filter(state="finished").latest("id")
    trial = run.trials.filter(status="FAILED").earliest("id")
    client.get(run.get_absolute_url())
    gc.freeze()  # As `serve` does.
    with transaction.atomic():
        for what, action in {
            "correcting a grade": lambda: grades.correct(trial, "correctness", 1, owner),
            "the run's page after that": lambda: client.get(run.get_absolute_url()),
            "scoring the run again": lambda: grades.with_present_grades(run.experiment.runs.get(pk=run.pk)),
            "marking a case critical": lambda: cases.set_critical(trial.revision.problem, True),
            "correcting an expected answer": lambda: cases.correct_expected(trial.revision.problem, "other"),
            "starting a top-up": lambda: top_up.start(get_experiment(name), Limits()),
        }.items():
            started = time.process_time()
            action()
            times[what] = 1000 * (time.process_time() - started)
        transaction.set_rollback(True)
    return times


if __name__ == "__main__":
    from kibitzer_site import bootstrap

    bootstrap.setup()
    traces, iterations, problems = map(int, sys.argv[1:])
    deep_experiment(traces, iterations)
    wide_experiment(problems)
    print(json.dumps([{name: addresses(name) for name in ("deep", "wide")}, action_times("wide")]))
