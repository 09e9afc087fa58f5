"""A comparison in words."""

import math

from bestwhere.comparison.result import Comparison
from bestwhere.regions.findings import Region
from bestwhere.regions.groups import GroupMap
from bestwhere.regions.rules import OR
from bestwhere.report.summaries import confidence_set
from bestwhere.report.summary import (
    MOST_ROWS,
    Grid,
    Summary,
    confidence,
    level,
    level_in_each,
    not_shown,
    number,
    percent,
    sentences,
    spoken,
)

STRATEGY_NAMES = {"map": "Each region's model", "pick": "Pick row by row", "blend": "Blend"}
_MOST_RULES_IN_ANSWER = 3
_LOSS_WORDS = {
    "squared": "squared error",
    "absolute": "absolute error",
    "percentage": "percentage error",
    "smape": "sMAPE",
    "qlike": "QLIKE",
    "poisson": "Poisson deviance",
    "brier": "Brier score",
    "zero_one": "error rate",
    "pinball": "pinball loss",
    "log": "log loss",
    "custom": "loss",
}


def summarise(result: Comparison) -> Summary:
    grids = []
    if len(result.regions) > 1:
        grids.append(_regions(result))
    if _switches(result) or (result.gain.average_loss is not None and len(result.models) > 1):
        grids.append(_gain(result))
    title = f"Overall, by mean {measure(result)} on {result.overall.n:,} rows"
    return Summary(
        title="Which model to use where",
        answer=_answer(result),
        grids=(*grids, confidence_set.grid(result.overall, title)),
        cautions=result.cautions,
        method=(*_method(result), *confidence_set.method(result.overall)),
        call=result.call,
    )


def measure(result: Comparison) -> str:
    """What the models were compared on, as a noun."""
    return _LOSS_WORDS.get(result.loss, result.loss)


def gain_interval(result: Comparison) -> str:
    gain = result.gain
    if not math.isfinite(gain.low):
        return "too few independent rows for an interval"
    return f"{level(result.overall.alpha)} interval {percent(gain.low)} to {percent(gain.high)}"


def regions_unused(result: Comparison) -> str:
    if result.strategy == "map":
        return ""
    return f"The regions describe the models; {result.strategy} does not use them."


def _switches(result: Comparison) -> bool:
    best = result.overall.best
    return result.strategy != "map" or any(region.model != best for region in result.regions)


def _is_given(result: Comparison) -> bool:
    return isinstance(result.router.region_map, GroupMap)


def _answer(result: Comparison) -> str:
    if not _switches(result):
        return _one_model(result)
    advice = {
        "map": _map_advice(result),
        "pick": "Pick a model row by row.",
        "blend": "Blend the models.",
    }
    gain, best = result.gain, result.overall.best
    verb = "raises" if result.overall.higher_is_better else "cuts"
    interval = gain_interval(result)
    if gain.low > 0:
        return (
            f"{advice[result.strategy]} On unseen rows that {verb} the {measure(result)} by "
            f"{percent(gain.estimate)} ({interval}) compared with using {best} everywhere."
        )
    if gain.estimate > 0:
        return (
            f"{advice[result.strategy]} That may be no better than using {best} everywhere: on "
            f"unseen rows it {verb} the {measure(result)} by {percent(gain.estimate)} ({interval})."
        )
    return (
        f"On unseen rows the {result.strategy} strategy did no better than {best} alone: it saved "
        f"{percent(gain.estimate)} of the {measure(result)} ({interval}). For the simpler choice, "
        "compare again with the map strategy."
    )


def _one_model(result: Comparison) -> str:
    overall = result.overall
    if len(overall.names) == 1:
        return confidence_set.answer(overall)
    sure, others = confidence(overall.alpha), overall.included[1:]
    standing = f"It is the best of the {len(overall.names):,} models, with {sure}"
    if others:
        standing = f"It leads, though {spoken(others)} could be as good ({sure})"
    if not result.router.schema:
        return f"Use {overall.best}. {standing}."
    where = "between groups" if _is_given(result) else "by the features given"
    finding = f"no gain could be shown from switching {where}"
    return f"Use {overall.best} everywhere. {standing}, and {finding}."


def _map_advice(result: Comparison) -> str:
    best, regions = result.overall.best, result.regions
    default = best if _is_given(result) else regions[-1].model
    exceptions = [region for region in regions if region.model != default]
    if len(exceptions) > _MOST_RULES_IN_ANSWER or any(len(r.rule) > 70 for r in exceptions):
        used = list(dict.fromkeys(region.model for region in regions))
        return f"Switch between {spoken(used)} as the table of regions says."
    parts = [f"{r.model} where {r.rule.replace(OR, ', or where ')}" for r in exceptions]
    stop = "; " if any("," in part for part in parts) else ", "
    return f"Use {stop.join(parts)}{stop}and {default} elsewhere."


def largest_regions(result: Comparison, most: int) -> list[Region]:
    """In their own order."""
    regions = result.regions
    largest = sorted(range(len(regions)), key=lambda place: -regions[place].n)[:most]
    return [regions[place] for place in sorted(largest)]


def _regions(result: Comparison) -> Grid:
    regions = result.regions
    note = sentences(
        level_in_each(result.overall.alpha, "region"),
        not _is_given(result) and "The rows checked had no part in choosing the regions.",
        any(region.model not in region.confidence_set.included for region in regions)
        and "Where the model to use is ruled out as best, switching to the leader was not shown "
        "to gain on unseen rows.",
        regions_unused(result),
        not_shown(len(regions), "region", "largest"),
    )

    def cells(region: Region) -> tuple[str, ...]:
        found = region.confidence_set
        tied = "all" if len(found.included) == len(found.names) > 2 else spoken(found.included, 4)
        checked = () if _is_given(result) else (f"{found.n:,}",)
        return (region.rule, str(region.model), tied, f"{region.n:,}", *checked)

    header = ("Where", "Use", "Could be best", "Rows", *([] if _is_given(result) else ["Checked"]))
    rows = tuple(map(cells, largest_regions(result, MOST_ROWS)))
    return Grid("Regions", header, rows, "lllrr"[: len(header)], note)


def _gain(result: Comparison) -> Grid:
    gain = result.gain
    options = [
        *([(STRATEGY_NAMES[result.strategy], gain.loss)] if _switches(result) else []),
        (f"Best single model ({gain.baseline})", gain.single_loss),
        *([] if gain.average_loss is None else [("Average of all models", gain.average_loss)]),
    ]
    header = ("Strategy", f"Mean {measure(result)}")
    rows = tuple((name, number(value)) for name, value in options)
    title = f"On {gain.n:,} unseen rows" if _switches(result) else f"On all {gain.n:,} rows"
    average_wins = gain.average_loss is not None and gain.average_loss < 0.99 * gain.loss
    hint = average_wins and result.strategy == "map" and not result.overall.higher_is_better
    note = (
        "The plain average does better here: combining the models, as the blend strategy does, "
        "may beat choosing one."
    )
    return Grid(title, header, rows, "lr", note if hint else "")


def _method(result: Comparison) -> list[str]:
    split = (
        "The split follows time if a time column was given, keeps clusters whole, and otherwise "
        "keeps neighbouring rows together."
    )
    paragraphs = []
    if _is_given(result):
        paragraphs.append(
            "The regions are groups that were given, so each one's confidence set uses all its "
            "rows. A group uses its own leading model if that clearly gains on unseen rows, "
            f"and the best model overall otherwise. {split}"
        )
    elif result.router.schema:
        paragraphs.append(
            "Regions were searched for on part of the rows, each using the model with the least "
            "loss in it (Model of Models: Figini, Uberti and Torrente). They are kept only if they "
            "gain on rows that did not choose them. Their confidence sets and the gain come from "
            f"rows held out from the search. {split}"
        )
    if result.strategy != "map":
        nearest = (
            ", and the model nearest that blend is picked" if result.strategy == "pick" else ""
        )
        paragraphs.append(
            "The models are weighed row by row, with weights that sum to one and are learned from "
            f"the features and the predictions{nearest}. The gain was measured on rows held out "
            "from a trial fit with the same settings; the weights in use draw on those rows too."
        )
    return paragraphs
