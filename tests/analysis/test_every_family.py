import numpy as np
import pytest

import compass_core as cc
from tests.analysis.cases import MIXES, mixed_model, mixed_table


def finite(table):
    return len(table) > 0 and np.isfinite(table.select_dtypes("number").to_numpy(float)).all()


@pytest.mark.parametrize("families", MIXES, ids="+".join)
def test_every_function_takes_missing_and_censored_trials(families, tmp_path):
    model, truth = mixed_model(families)
    model = model.update({"parameters": {"b": {"prior": {"mean": 0, "sd": 2}}}})
    table = mixed_table(families, 70, seed=2)
    cc.fit(model, table).save(tmp_path / "fit.nc")
    fit, still = cc.load_fit(tmp_path / "fit.nc"), cc.fit(model.fix(drift=0), table)
    missing, choices = np.isnan(fit.observed), "bernoulli" in families
    assert (
        missing.any(axis=0).all()
        and (fit.censored != 0).any(axis=0).sum() == len(families) - choices
    )

    assert np.isfinite(cc.deviance(fit)).all()
    held = cc.fit(model.fix(fit.estimates.to_dict()), table)
    assert finite(cc.trial_scores(held)[~missing.all(axis=1)])
    assert finite(cc.compare({"moving": fit, "still": still}).filter(regex="^(?!leave_one_out)"))
    test = cc.drift_test(fit, draws=2)
    assert test["statistic"].item() == pytest.approx(
        2 * (fit.log_likelihood - still.log_likelihood), abs=1e-3
    )
    assert 0 < cc.likelihood_ratio_test(fit, still, draws=1).p_value <= 1
    assert cc.profile_likelihood(fit, "b")["drop"].iloc[[0, -1]].min() > 1.92
    assert finite(cc.parameter_posterior(fit))
    assert np.isfinite(cc.draw_paths(fit, 3)).all()
    assert finite(cc.contrast(fit, *table["trial"].iloc[[0, -1]]))
    np.testing.assert_array_equal(np.isfinite(cc.residuals(fit)), ~missing)
    assert finite(cc.residual_autocorrelation(fit)) and finite(cc.residual_summary(fit))
    assert finite(cc.predictive_checks(fit, draws=3))
    assert cc.choice_calibration(fit)["n"].sum() == (table["bernoulli"].count() if choices else 0)
    assert finite(cc.regressors(fit).filter(regex="^x_|expected"))
    recovery = cc.recover([model], table, {model.name: truth})
    assert recovery.estimates.set_index("parameter")["truth"].to_dict() == truth
    if choices:
        curve = cc.learning_curve(fit)
        assert curve["probability"].between(curve["lower"], curve["upper"]).all()
        assert len(cc.learning_trial(curve)) == 1
    else:
        with pytest.raises(cc.CompassError, match="binary"):
            cc.learning_curve(fit)
