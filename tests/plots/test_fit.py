import numpy as np
import pandas as pd
import pytest
import xarray as xr

import compass_core as cc
from compass_core.plots.estimates import plot_estimates
from compass_core.plots.fit import plot_fit
from compass_core.plots.style import save_figure

TRUTH = {"drift": 0.08, "rt_variance": 0.05, "b0": -0.3, "b1": -0.2, "c0": 0.3}


def line(axes, label):
    [found] = [line for line in axes.lines if line.get_label() == label]
    return found.get_ydata()


def test_a_file_alone_shows_data_censoring_and_states(tmp_path):
    model = cc.load_model("learning").update(
        {"observations": {"rt": {"censor": {"above": 0.8}, "unit": "$s^$"}}}
    )
    table = cc.simulate(model, parameters=TRUTH, trials=60, seed=1).assign(subject=r"$\oops$")
    fit = cc.fit(model.fix(TRUTH), table)
    fit.save(tmp_path / "fit.nc")
    figure = plot_fit(xr.load_dataset(tmp_path / "fit.nc"))
    by_label = {axes.get_ylabel(): axes for axes in figure.axes}
    rt, state = by_label["rt ($s^$)"], by_label["learning\n(state)"]
    assert len(line(rt, "censored")) == (table["rt"] >= 0.8).sum() > 0
    np.testing.assert_array_equal(line(rt, "observed"), table["rt"].where(table["rt"] < 0.8))
    np.testing.assert_allclose(state.lines[0].get_ydata(), fit.states()["learning"])
    save_figure(figure, tmp_path / "fit")  # as mathtext, the ID and the unit would not parse
    assert (tmp_path / "fit.pdf").read_bytes().startswith(b"%PDF")


def test_copies_of_a_state_share_a_panel_and_subjects_stand_apart():
    rates = dict.fromkeys(["critic_rate", "actor_rate", "q_rate", "mixing"], 0.3)
    table = cc.simulate("hybrid", parameters=rates, trials=30, subjects=2, seed=1)
    figure = cc.fit(cc.load_model("hybrid").fix(rates), table.sort_values("trial")).plot()
    curves = [[c for c in axes.lines if len(c.get_xdata()) == 61] for axes in figure.axes]
    assert list(map(len, curves)) == [1, 4, 4, 1]
    assert np.isnan(curves[3][0].get_ydata()[30])
    np.testing.assert_array_equal(line(figure.axes[0], "observed"), table["correct"])


def test_a_model_without_states():
    table = pd.DataFrame({"correct": [1, 1, 0, 1] * 50})
    [axes] = cc.fit("constant_accuracy", table).plot().axes
    np.testing.assert_allclose(line(axes, "expected"), 0.75, atol=0.005)


@pytest.mark.parametrize("subjects", [6, 500])
def test_an_unsound_estimate_is_neither_a_dot_nor_stretches_the_axis(subjects):
    values = np.linspace(0, 1, subjects)
    table = pd.DataFrame(
        {"subject": map(str, range(subjects)), "parameter": "b", "estimate": values, "status": "ok"}
    ).assign(lower=values - 0.1, upper=values + 0.1)
    table.loc[0, ["estimate", "lower", "upper", "status"]] = 1e6, np.nan, np.nan, "not identified"
    [axes] = plot_estimates(table).axes
    assert len(line(axes, "estimate")) == subjects - 1
    assert 1 < axes.get_xlim()[1] < 2
