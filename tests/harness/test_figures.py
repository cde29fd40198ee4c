"""What figures draw, on their own axes and on the user's."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from lewis_env import Game, InputError
from lewis_harness import Results, Study, compare
from lewis_harness.results.chunks import Chunk

LEARNERS = {"fast": "q-learning", "_slow": "roth-erev"}
CHECKPOINTS = [1, 10, 100, 300]


@pytest.fixture(scope="module")
def study():
    return compare(Game(3), LEARNERS, runs=10, max_games=300, checkpoints=CHECKPOINTS, seed=0)


def texts(legend):
    return [text.get_text() for text in legend.get_texts()]


def heights(band, game):
    x, y = band.get_paths()[0].vertices.T
    return y[x == game].min(), y[x == game].max()


def test_several_wide_bands_give_way_to_error_bars():
    few = compare(Game(3), ["roth-erev", "q-learning", "ucb1"], runs=3, max_games=100, seed=0)
    (axes,) = few.plot().axes
    assert len(axes.containers) == len(axes.collections) == 3
    for point, _, (bar,) in axes.containers:
        exact = stats.binomtest(round(3 * point.get_ydata()[0]), 3).proportion_ci()
        assert bar.get_segments()[0][:, 1] == pytest.approx(exact)
    assert not few.plot(bands=True).axes[0].containers


def test_ten_runs_have_bands(study):
    (axes,) = study.plot().axes
    assert len(axes.collections) == 2
    exact = stats.binomtest(int(study["_slow"].converged.sum()), 10).proportion_ci()
    assert heights(axes.collections[1], 300) == pytest.approx(exact)
    (axes,) = study.plot("success").axes
    row = study.curves().query("learner == '_slow' and measure == 'success' and games == 100")
    assert heights(axes.collections[1], 100) == (row["low"].item(), row["high"].item())
    assert not study.plot(bands=False).axes[0].collections


def test_a_measure_is_drawn_on_the_users_axes_as_asked(study):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    left.axhline(1, label="best")
    look = {"xscale": "linear", "yscale": "log", "xlabel": "t", "ylabel": "$I$", "title": "A"}
    assert study.plot("information", ax=left, labels={"fast": r"$\alpha$"}, **look) is figure
    assert {key: getattr(left, f"get_{key}")() for key in look} == look
    assert texts(left.get_legend()) == ["best", r"$\alpha$", "_slow (10 runs)"]
    assert left.lines[1].get_ydata() == pytest.approx(study["fast"].curve("information").mean(0))
    assert not (right.lines or figure.legends or figure.get_suptitle())
    for results in study:
        results.plot(ax=right, legend=False)
    assert len({line.get_color() for line in right.lines}) == 2 and not right.get_legend()
    both = Figure().subplots(2)
    study.plot_curves(["success", "earned"], ax=both)
    assert [len(axes.lines) for axes in both] == [2, 2]


def test_curves_may_differ_by_learner_and_lack_runs(study):
    loss = np.random.default_rng(0).normal(size=(10, 4))
    loss[:, 0] = loss[:4, 1] = np.nan
    own = {"curve_$loss": loss, "curve_success": np.full((10, 4), np.nan)}
    first, second = study
    mine = Results(first.description, first.options, [Chunk(0, 10, first.columns | own, 1.0)])
    mixed = Study(study.descriptions, [mine, second].__getitem__)
    curves = mixed.curves()
    rows = curves[curves["measure"] == "$loss"]
    assert rows["runs"].tolist() == [6, 10, 10] and set(rows["learner"]) == {"fast"}
    students = stats.ttest_1samp(loss[4:, 1], 0).confidence_interval()
    assert tuple(rows.iloc[0][["low", "high"]]) == pytest.approx(students)
    figure = mixed.plot_curves()
    drawn = {axes.get_ylabel(): len(axes.lines) for axes in figure.axes}
    assert drawn[r"\$loss"] == drawn["success without errors"] == 1 and max(drawn.values()) == 2
    assert len(texts(figure.legends[0])) == 2 and figure.png()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"measure": "sucess"}, "Did you mean 'success'"),
        ({"xscale": "square"}, "xscale"),
        ({"labels": {"other": "x"}}, "labels 'other' is unknown"),
        ({"labels": ["a", "b"]}, "a mapping"),
        ({"ax": "left"}, "Matplotlib axes"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_wrong_keyword_is_named(study, keywords, cause):
    with pytest.raises(InputError, match=cause):
        study.plot(**keywords)
