"""Plotly figures as plain data. Colours are the stylesheet's variables, which static/charts.js fills in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from math import inf
from typing import Any

from django.db.models import QuerySet

from experiments.metric import Metric, Scale
from experiments.models import Experiment, Iteration
from experiments.models.experiments import as_metrics
from experiments.optimizer.search_state import Descendant
from experiments.services.sweeps import SweepRow as SweepRow
from experiments.verdicts import ACCEPTED

Figure = dict[str, Any]
MAX_PATH = 200
TITLES = {"cost": "cost of 1,000 trials, in dollars", "latency": "latency, in seconds"}
MARKERS = {
    "better": ("triangle-up", "--good"),
    "mixed": ("diamond", "--warn"),
    "no-gain": ("circle", "--line-strong"),
    "worse": ("triangle-down", "--bad"),
}


@dataclass(frozen=True)
class Axes:
    names: list[str]
    x: str
    y: str

    @classmethod
    def among(cls, metrics: Iterable[str], chosen: Mapping[str, Any]) -> "Axes":
        """The two that were chosen, or else the heaviest upwards and the next across."""
        names = list(dict.fromkeys(metrics))
        y = chosen["y"] if chosen.get("y") in names else names[0]
        x = chosen["x"] if chosen.get("x") in names else next((name for name in names if name != y), y)
        return cls(names, x, y)

    @classmethod
    def of(cls, weights: Mapping[str, Metric], reported: Iterable[str], chosen: Mapping[str, Any]) -> "Axes":
        """One metric is plotted against cost, or against latency where nothing had a price."""
        names = [*weights, *reported]
        if (scale := Scale.of(weights)).metric:
            costs = [name for name in ("cost", "latency") if name in names]
            names = [scale.name, *costs, *(name for name in names if name != "mtok")]
        return cls.among(names, chosen)


def trade_off(iteration: Iteration, overall: Mapping[str, Any], axes: Axes) -> Figure | None:
    """From parent to candidate on two metrics, with the intervals of the change and the line of equal M."""
    changes = [overall["metrics"].get(name) for name in (axes.x, axes.y)]
    if any(not change or change["change"] is None for change in changes):
        return None
    # Problems that the change doesn't touch may have no trials. Then only the change is known, not the level.
    relative = any(change["before"] is None for change in changes)
    metrics = as_metrics(iteration.weights)
    scale = Scale.of(metrics)
    x, y = (_Move(_in_units(name, overall["metrics"][name]), relative, metrics.get(name)) for name in (axes.x, axes.y))
    prefix = "change in " if relative else ""
    parent, candidate = f"Parent, {iteration.parent}", f"Candidate, {iteration.candidate}"
    is_free = axes.x == "cost" and not (x.start or x.end or relative)
    if axes.x == axes.y or is_free:
        points = [
            _points(parent, [parent], [y.start], "circle-open", "--text"),
            _points(candidate, [candidate], [y.end], "circle", "--accent") | {"error_y": y.error_bar()},
        ]
        return {
            "data": points,
            "layout": _layout("both cost nothing" if is_free else "", axes.y, scale, prefix) | {"showlegend": False},
        }
    layout = _layout(axes.x, axes.y, scale, prefix)
    layout["xaxis"]["range"], layout["yaxis"]["range"] = x.span(), y.span()
    weights = [metrics.get(name, Metric(0.0)).weight / _times(name) for name in (axes.x, axes.y)]
    data = [
        *([] if scale.metric else _equal_score(x, y, *weights)),
        _line("", [x.start, x.end], [y.start, y.end], "--line-strong", "solid"),
        _points(parent, [x.start], [y.start], "circle-open", "--text"),
        _points(candidate, [x.end], [y.end], "circle", "--accent")
        | {"error_x": x.error_bar(), "error_y": y.error_bar()},
    ]
    return {"data": data, "layout": layout}


def _times(name: str) -> int:
    """A trial's cost is a small part of a cent, so it is drawn for a thousand."""
    return 1000 if name == "cost" else 1


def _in_units(name: str, change: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value and value * _times(name) for key, value in change.items()}


class _Move:
    def __init__(self, change: Mapping[str, Any], relative: bool, metric: Metric | None) -> None:
        self.start: float = 0.0 if relative else change["before"]
        self.end: float = self.start + change["change"]
        self.low, self.high = (self.end if change[e] is None else self.start + change[e] for e in ("low", "high"))
        self._limits = -inf if relative or min(self.start, self.end) < 0 else 0.0, inf
        # Drawn at a level, the change's interval could leave the range.
        if metric and metric.is_quality and not relative:
            self._limits = min(metric.low, self.start, self.end), max(metric.high, self.start, self.end)
        self.low, self.high = max(self.low, self._limits[0]), min(self.high, self._limits[1])

    def span(self) -> list[float]:
        low, high = min(self.start, self.low), max(self.start, self.high)
        margin = max((high - low) * 0.3, abs(high) * 0.01) or 0.01
        least, most = self._limits
        return [max(low - margin, least - margin / 5), min(high + margin, most + margin / 5)]

    def error_bar(self) -> dict[str, Any]:
        reach = {"array": [self.high - self.end], "arrayminus": [self.end - self.low]}
        return reach | {"color": "--accent", "thickness": 1.5, "width": 5}


def _equal_score(x: _Move, y: _Move, x_weight: float, y_weight: float) -> list[dict[str, Any]]:
    """The line through the parent on which the two metrics cancel, and shading on the side where M is higher."""
    if not (x_weight or y_weight):
        return []
    # Work in units of the chart's width and height, since the metrics may differ in size by any factor.
    width, height = (move.span()[1] - move.span()[0] for move in (x, y))
    largest = max(abs(x_weight * width), abs(y_weight * height))
    across, up = 2 * x_weight * width / largest, 2 * y_weight * height / largest
    corners = [(-up, across), (up, -across), (up + across, up - across), (across - up, across + up)]
    xs, ys = [x.start + width * dx for dx, _ in corners], [y.start + height * dy for _, dy in corners]
    shaded = _line("Higher M", xs, ys, "--line", "solid")
    shaded |= {"mode": "none", "legendrank": 2000, "fill": "toself", "fillcolor": "--good-wash"}
    return [shaded, _line("Equal M", xs[:2], ys[:2], "--line-strong", "dash")]


def _measured(experiment: Experiment) -> QuerySet[Iteration]:
    """Fully measured iterations, never the simulated together with the real."""
    return experiment.iterations.filter(
        item__isnull=False, measurement__score__isnull=False, candidate__simulated=experiment.live_version.simulated
    )


def edition_to_draw(experiment: Experiment) -> int:
    """The present problems. Until something is measured on those, the latest that were."""
    editions, present = _measured(experiment).values_list("problems_edition", flat=True), experiment.problem_set.edition
    return present if editions.filter(problems_edition=present).exists() else editions.last() or present


def score_over_iterations(experiment: Experiment, edition: int) -> Figure | None:
    fields = ("id", "number", "measurement__score", "measurement__verdict", "item__state", "measurement__change")
    rows = list(_measured(experiment).order_by("id").values_list(*fields, "problems_edition", "experiment_edition"))
    if not rows:
        return None
    editions = edition, experiment.edition
    current = [row for row in rows if row[6:] == editions]
    earlier = [row for row in rows if row[6:] != editions]
    scale = Scale.of(experiment.metrics)
    data = []
    if current:
        start = current[0][1] - 1, current[0][2] - current[0][5]
        kept = [start, *(row[1:3] for row in current if row[4] == "approved" or row[3:5] == (ACCEPTED, "awaiting"))]
        data.append(_line("Approved or better", [x for x, _ in kept], [y for _, y in kept], "--accent", "solid"))
        data[0]["line"]["shape"] = "hv"
        data.append(_points("Start", [start[0]], [start[1]], "circle-open", "--text"))
    groups = [(verdict, [row for row in current if row[3] == verdict], marker) for verdict, marker in MARKERS.items()]
    groups.append(("other problems or weights", earlier, ("x-thin-open", "--muted")))
    for name, group, marker in groups:
        points = _points(name.replace("-", " ").capitalize(), [r[1] for r in group], [r[2] for r in group], *marker)
        data.append(points | {"customdata": [f"/iterations/{row[0]}/" for row in group]})
    for trace in data:
        trace["y"] = list(map(scale.value, trace["y"]))
    layout = _layout("iteration", scale.name, scale)
    layout["xaxis"]["dtick"] = 1 if rows[-1][1] - rows[0][1] < 12 else None
    return {"data": data, "layout": layout}


def path_of_versions(experiment: Experiment, edition: int, axes: Axes) -> Figure | None:
    """Each fully measured candidate on the plane of two metrics, joined to its parent."""
    iterations = _measured(experiment).filter(problems_edition=edition).order_by("-id")
    fields = ("id", "parent__number", "candidate__number", "measurement__report__overall__metrics")
    places: dict[int, tuple[float, float]] = {}
    steps, links = [], {}
    for pk, parent, candidate, metrics in reversed(iterations.values_list(*fields)[:MAX_PATH]):
        x, y = (_in_units(name, metrics.get(name, {})) for name in (axes.x, axes.y))
        if x and y and None not in (x["after"], y["after"]):
            places.setdefault(parent, (x["before"], y["before"]))
            places.setdefault(candidate, (x["after"], y["after"]))
            links[candidate] = f"/iterations/{pk}/"
            steps += [places[parent], places[candidate], (None, None)]
    if not places:
        return None
    live = experiment.live_version.number
    been_live = set(experiment.activations.values_list("version__number", flat=True))
    data = [_line("", [step[0] for step in steps], [step[1] for step in steps], "--line-strong", "dot")]
    for name, numbers, symbol, colour in (
        ("Candidate", sorted(places.keys() - been_live), "circle-open", "--muted"),
        ("Was live", sorted(places.keys() & been_live - {live}), "circle", "--line-strong"),
        ("Live", sorted(places.keys() & {live}), "star", "--accent"),
    ):
        points = _points(name, [places[n][0] for n in numbers], [places[n][1] for n in numbers], symbol, colour)
        labels = {"text": [f"v{n}" for n in numbers], "textposition": "top center", "hoverinfo": "text+x+y"}
        mode = "markers+text" if len(numbers) <= 10 else "markers"
        data.append(points | labels | {"mode": mode, "customdata": [links.get(n) for n in numbers]})
    return {"data": data, "layout": _layout(axes.x, axes.y, Scale.of(experiment.metrics))}


def quality_against_cost(rows: Sequence[SweepRow], scale: Scale) -> Figure | None:
    """A sweep's rows by their numbers, with a line along the frontier. Those of unknown cost are left out."""
    priced = [row for row in rows if row.score is not None and row.cost_per_1000 is not None]
    if not any(row.cost_per_1000 for row in priced):
        return None
    priced.sort(key=lambda row: row.cost_per_1000 or 0.0)
    data: list[dict[str, Any]] = []
    for name, group, symbol, colour in (
        ("On the frontier", [row for row in priced if row.frontier], "star", "--good"),
        ("Beaten", [row for row in priced if not (row.frontier or row.dropped)], "circle", "--line-strong"),
        ("Dropped early", [row for row in priced if row.dropped], "x-thin-open", "--muted"),
    ):
        xs, ys = [row.cost_per_1000 for row in group], [scale.value(row.score or 0.0) for row in group]
        if not data:
            data.append(_line("", xs, ys, colour, "solid"))
        names = [escape(f"{row.model} {row.prompts}", quote=False) for row in group]
        labels = {"text": [f"Row {row.row}" for row in group], "textposition": "top center", "hovertext": names}
        links = {"mode": "markers+text", "hoverinfo": "text+x+y", "customdata": [f"/runs/{row.run}/" for row in group]}
        data.append(_points(name, xs, ys, symbol, colour) | labels | links)
    layout = _layout("dollars for 1,000 cases", scale.name, scale)
    layout["xaxis"] |= {"tickprefix": "$", "rangemode": "tozero"}
    scores = [scale.value(row.score or 0.0) for row in priced]
    room = max((max(scores) - min(scores)) * 0.15, 0.02)
    layout["yaxis"]["range"] = [min(scores) - room, max(scores) + room]
    return {"data": data, "layout": layout}


def course_of_search(lineage: list[Descendant], scale: Scale) -> Figure:
    """Each candidate's training score against the trials run by then, joined to the one that it was built on."""
    places = {each.name: (each.trials, scale.value(each.score)) for each in lineage}
    steps = [at for each in lineage if each.parent for at in (places[each.parent], places[each.name], (None, None))]
    data = [_line("", [step[0] for step in steps], [step[1] for step in steps], "--line-strong", "solid")]
    for name, leads, symbol, colour in (
        ("Candidate", False, "circle", "--muted"),
        ("The best", True, "star", "--accent"),
    ):
        names = [each.name for each in lineage if each.leads == leads]
        points = _points(name, [places[each][0] for each in names], [places[each][1] for each in names], symbol, colour)
        mode = "markers+text" if len(lineage) <= 20 else "markers"
        data.append(points | {"mode": mode, "text": names, "textposition": "top center", "hoverinfo": "text+x+y"})
    layout = _layout("trials", scale.name, scale)
    layout["xaxis"]["rangemode"] = "tozero"
    return {"data": data, "layout": layout}


def _points(name: str, xs: list[Any], ys: list[Any], symbol: str, colour: str) -> dict[str, Any]:
    marker = {
        "symbol": symbol,
        "size": 11 if len(xs) < 40 else 6,
        "color": colour,
        "line": {"color": colour, "width": 2},
    }
    return {
        "name": name,
        "x": xs,
        "y": ys,
        "mode": "markers",
        "marker": marker,
        "hoverinfo": "x+y",
        "cliponaxis": False,
    }


def _line(name: str, xs: list[Any], ys: list[Any], colour: str, dash: str) -> dict[str, Any]:
    line = {"color": colour, "width": 1.25, "dash": dash}
    return {
        "name": name,
        "x": xs,
        "y": ys,
        "mode": "lines",
        "line": line,
        "hoverinfo": "skip",
        "showlegend": bool(name),
        "legendrank": 1500,
    }


def _layout(x_name: str, y_name: str, scale: Scale, prefix: str = "") -> dict[str, Any]:
    def axis(name: str) -> dict[str, Any]:
        title = name and prefix + TITLES.get(name, name)
        look = {"gridcolor": "--line", "zeroline": False, "automargin": True, "fixedrange": True, "hoverformat": ".4~g"}
        if name == scale.name and scale.is_share:
            look |= {"tickformat": ".1~%", "hoverformat": ".1~%"}
        return look | {
            "nticks": 7,
            "exponentformat": "none",  # Or 0.00004 reads as 40µ.
            "ticklabelstandoff": 4,
            "title": {"text": escape(title, quote=False), "standoff": 8},
        }  # Plotly reads tags.

    return {
        "xaxis": axis(x_name),
        "yaxis": axis(y_name),
        "font": {"family": "--font", "color": "--muted", "size": 12},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "margin": {"l": 56, "r": 20, "t": 36, "b": 44},
        "paper_bgcolor": "--surface",
        "plot_bgcolor": "--surface",
        "showlegend": True,
    }
