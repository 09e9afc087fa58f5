from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from scipy import stats

import bestwhere as bw
from bestwhere.comparison import profiles
from bestwhere.distributions.groups import analyse_groups

pytestmark = pytest.mark.filterwarnings("error")
SKEWED = np.random.default_rng(0).lognormal(1, 0.6, 400)
FAMILIES = ["lognorm", "gamma", "expon"]


def words(ax):
    texts = [*ax.texts, *ax.get_xticklabels(), *ax.get_yticklabels(), ax.title]
    texts += ax.get_legend().get_texts() if ax.get_legend() else []
    return [text.get_text().replace("\n", " ") for text in texts]


def note(ax):
    return ax.texts[-1].get_text().replace("\n", " ")


def reloaded(result, tmp_path):
    result.save(tmp_path / "saved.json")
    return bw.load(tmp_path / "saved.json")


@pytest.mark.parametrize("view", ["regions", "map", "profile", "gaps", "gain"])
def test_each_view_draws_on_the_given_axes_and_keeps_names_as_text(comparison, view):
    figure, ax = plt.subplots()
    assert comparison.plot(view, ax=ax) is ax
    # Read as mathematics, one of the names would raise here.
    figure.canvas.draw()
    assert any("_x" in text for text in words(ax))
    assert plt.get_fignums() == [figure.number]


def test_the_grid_marks_each_regions_model_and_set(comparison):
    ax = comparison.plot()
    columns = [label.get_text() for label in ax.get_xticklabels()]
    marks = {
        (int(y), columns[int(x)]): line.get_marker()
        for line in ax.lines
        for x, y in line.get_xydata()
    }
    for row, region in enumerate(comparison.regions):
        expected = dict.fromkeys(comparison.models, "x")
        expected |= dict.fromkeys(region.confidence_set.included, "o") | {region.model: "*"}
        assert {name: marks[row, name] for name in columns} == expected


def test_gaps_are_drawn_with_their_intervals(comparison):
    found = comparison.overall
    ax = found.plot()
    drawn = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    assert np.allclose(drawn[1:], [(found.gap_low[n], found.gap_high[n]) for n in found.names[1:]])


def test_an_infinite_interval_ends_in_arrows(comparison):
    found = comparison.overall
    ax = replace(found, gap_high=dict.fromkeys(found.names, np.inf)).plot()
    assert np.isfinite(ax.get_xlim()).all()
    assert len(ax.collections[2].get_offsets()) == len(found.names) - 1
    assert "no limit" in note(ax)


def test_of_many_long_names_the_leading_ones_are_shown_whole_and_apart():
    losses = np.random.default_rng(0).normal(size=(100, 60))
    ax = bw.confidence_set({f"{'long name ' * 9}{i}": row for i, row in enumerate(losses)}).plot()
    assert "leading 30 of 100" in note(ax)
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert ax.figure.bbox.fully_contains(*ax.get_tightbbox().min)
    assert ax.figure.bbox.fully_contains(*ax.get_tightbbox().max)


def test_of_many_groups_the_largest_are_shown(table):
    grouped = bw.compare(table, models=["_x", "$a$"], by="$size$", higher_is_better=False)
    assert "20 largest of 200" in note(grouped.plot())


def test_one_region_shows_a_profile_for_each_feature_as_description(table):
    one = bw.compare(table, models=["_x", "=1+1"], features=["day", "city"], higher_is_better=False)
    figure = one.plot().figure
    assert {ax.get_xlabel() for ax in figure.axes} == {"day", "city"}
    assert "description, not a test" in figure.get_supxlabel()


@pytest.mark.parametrize("higher", [False, True])
def test_a_profile_is_the_weighted_mean_in_each_bin(table, higher):
    table = table.with_columns(city=pl.when(pl.col("w") > 0.2).then("city"))
    found = bw.compare(table, models=["_x"], features=["city"], weight="w", higher_is_better=higher)
    mean = (pl.col("_x") * pl.col("w")).sum() / pl.col("w").sum()
    expected = table.group_by("city").agg(mean).sort("city", nulls_last=True)["_x"]
    assert profiles.profile(found, 0, [0]).means[:, 0] == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("saved", [False, True])
def test_the_map_agrees_with_choose_on_every_row(comparison, table, tmp_path, saved):
    shown = reloaded(comparison, tmp_path) if saved else comparison
    chart = profiles.chart(shown, [0, 1])
    cells = tuple(s.bins(comparison.excerpt.features.column(s.index)) for s in chart.scales)
    assert chart.agreement == 1
    drawn = np.array(comparison.models)[chart.models[chart.shares[cells].argmax(axis=1)]]
    assert (drawn == comparison.choose(table)).all()
    assert {"_x", "$a$"} <= set(words(shown.plot("map")))


def test_a_map_over_too_few_features_says_what_else_matters(comparison):
    assert "also depends on city" in note(comparison.plot("map", features=["$size$", "day"]))


@pytest.mark.parametrize(
    "values", [[np.nan], [1.0], [-np.inf, np.inf, np.nan, *range(97)], [True, False], ["", "a"]]
)
def test_degenerate_features_can_be_drawn(table, values):
    table = table.with_columns(odd=np.resize(values, len(table)))
    found = bw.compare(table, models=["_x", "$a$"], features=["odd"], higher_is_better=False)
    assert found.plot("profile").get_xlabel() == found.plot("map").get_xlabel() == "odd"


@pytest.mark.parametrize(
    ("view", "options", "error", "message"),
    [
        ("profle", {}, bw.InputError, "Did you mean 'profile'"),
        ("map", {"feature": "city"}, TypeError, "Did you mean 'features'"),
        ("map", {"features": "town city"}, bw.InputError, "Did you mean 'city'"),
        ("map", {"features": ["city", "day", "$size$"]}, bw.InputError, "one or two"),
        ("gaps", {"most": 0}, bw.InputError, "of 1 or more"),
        ("gaps", {"region": 9}, bw.InputError, "from 0 to 1"),
    ],
)
def test_a_mistake_names_the_remedy_and_leaves_no_figure(comparison, view, options, error, message):
    with pytest.raises(error, match=message):
        comparison.plot(view, **options)
    assert not plt.get_fignums()


def test_a_loaded_result_says_what_it_cannot_draw(comparison, tmp_path):
    with pytest.raises(bw.InputError, match="no rows"):
        reloaded(comparison, tmp_path).plot("profile")
    fit = reloaded(bw.fit(SKEWED, "gamma"), tmp_path)
    assert "only the fitted curves" in note(fit.plot())
    with pytest.raises(bw.InputError, match="needs the rows"):
        fit.plot("qq")


def test_the_density_is_that_of_the_recorded_values():
    fit = bw.fit(SKEWED, "gamma", bias="length", region=(1, None))
    ax = fit.plot("density")
    law = stats.gamma(**{**fit.params, "a": fit.params["a"] + 1})
    x, y = ax.lines[0].get_data()
    assert y == pytest.approx(law.pdf(x) / law.sf(1), rel=1e-4)
    assert sum(bar.get_width() * bar.get_height() for bar in ax.patches) == pytest.approx(1, 0.01)


def test_return_levels_are_quantiles_at_the_given_rate():
    fit = bw.fit(SKEWED, "lognorm")
    years, levels = fit.plot("return_levels", per_year=12).lines[1].get_data()
    assert stats.lognorm(**fit.params).sf(levels) == pytest.approx(1 / (12 * years))


def test_only_surviving_families_are_drawn():
    found = bw.compare_distributions(SKEWED, FAMILIES)
    assert "expon" in found.excluded
    for view in ("density", "qq", "survival", "return_levels"):
        assert set(FAMILIES) & set(words(found.plot(view))) == set(found.included)


def test_a_splice_shows_its_cuts_on_log_log_axes():
    ax = bw.splice(SKEWED, cuts=[4], families=FAMILIES).plot()
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert list(ax.lines[-1].get_xdata()) == [4, 4]


@pytest.mark.parametrize(
    "make",
    [
        lambda: bw.vuong_set(np.log(SKEWED.reshape(-1, 4)), n_params=[1, 2, 3, 4]),
        lambda: bw.fit(np.round(SKEWED), "poisson"),
        lambda: bw.fit(np.c_[np.floor(SKEWED), np.ceil(SKEWED)], "gamma"),
        lambda: bw.splice(SKEWED, cuts=[4], families=FAMILIES).best,
        lambda: analyse_groups(
            bw.splice,
            {"x": SKEWED},
            np.arange(400) % 2,
            [("a",), (None,)],
            by=("line",),
            n_jobs=1,
            cuts=[3],
            families=FAMILIES,
        ),
    ],
    ids=["vuong", "counts", "intervals", "member", "groups"],
)
def test_every_other_kind_has_a_page_with_pictures(make, tmp_path):
    make().report(tmp_path / "page.html")
    assert "<img" in (tmp_path / "page.html").read_text(encoding="utf-8")
