from django.urls import include, path

from experiments.views import (
    cases,
    creating,
    downloads,
    editing,
    experiments,
    grades,
    iterations,
    model_settings,
    problems,
    remeasuring,
    review,
    run_comparison,
    runs,
    sweeps,
    trials,
    versions,
    work,
)

of_an_experiment = [
    path("", experiments.detail, name="experiment"),
    path("scoring/", experiments.scoring, name="scoring"),
    path("models/", model_settings.index, name="models"),
    path("models/change/", model_settings.change, name="change-models"),
    path("checks/", grades.checks, name="checks"),
    path("checks/regrade/", grades.regrade, name="regrade"),
    path("checks/blind/", grades.blind, name="blind"),
    path("spending/", experiments.spending, name="spending"),
    path("runs/", runs.index, name="runs"),
    path("runs/new/", work.start_run, name="start-run"),
    path("campaigns/new/", work.start_campaign, name="start-campaign"),
    path("sweeps/new/", sweeps.start_sweep, name="start-sweep"),
    path("versions/", versions.history, name="versions"),
    path("versions/<int:number>/", versions.detail, name="version"),
    path("versions/<int:number>/edit/", editing.edit, name="edit"),
    path("versions/<int:number>/roll-back/", versions.roll_back, name="roll-back"),
    path("problems/", problems.index, name="problems"),
    path("problems/<int:pk>/", problems.detail, name="problem"),
    path("problems/<int:pk>/critical/", cases.mark_critical, name="mark-critical"),
    path("problems/<int:pk>/expected/", cases.correct_expected, name="correct-expected"),
    path("top-up/", cases.top_up_evidence, name="top-up"),
]
of_an_iteration = [
    path("", iterations.detail, name="iteration"),
    path("problems/<int:revision_id>/", iterations.before_and_after, name="before-and-after"),
    path("reapply/", remeasuring.reapply, name="reapply"),
    path("measure-again/", remeasuring.measure_again, name="measure-again"),
    path("leave-out/", remeasuring.leave_out, name="leave-out"),
    path("recompute/", grades.recompute, name="recompute"),
    path("change.patch", downloads.patch, name="patch"),
    path("summary.md", downloads.summary, name="summary"),
]
urlpatterns = [
    path("", review.queue, name="queue"),
    path("review/<int:pk>/", review.decide, name="decide"),
    path("new/", creating.create, name="create"),
    path("experiments/", experiments.index, name="experiments"),
    path("experiments/<slug:name>/", include(of_an_experiment)),
    path("iterations/<int:pk>/", include(of_an_iteration)),
    path("runs/compare/", run_comparison.compare, name="compare-runs"),
    path("runs/<int:pk>/", runs.detail, name="run"),
    path("trials/<int:pk>/", trials.detail, name="trial"),
    path("trials/<int:pk>/calls/", trials.calls, name="trial-calls"),
    path("trials/<int:pk>/correct/", grades.correct, name="correct"),
    path("trials/<int:pk>/new-case/", cases.new_case, name="new-case"),
    path("work/<int:pk>/", work.detail, name="work"),
    path("work/<int:pk>/calls/", work.calls, name="work-calls"),
    path("work/<int:pk>/rows/<int:row>/propose/", sweeps.propose_row, name="propose-row"),
    path("work/<int:pk>/steer/", work.steer, name="steer"),
    *(
        path(f"{prefix}/trials.{suffix}", view, {"suffix": suffix})
        for prefix, view in (
            ("experiments/<slug:name>", downloads.experiment_trials),
            ("iterations/<int:pk>", downloads.iteration_trials),
            ("runs/<int:pk>", downloads.run_trials),
        )
        for suffix in downloads.TRIAL_FORMATS
    ),
]
