"""What the equations mean, read off noise-free states and compared with loops written by hand."""

import numpy as np
import pandas as pd
import pytest

import compass_core as cc
from tests.examples import LEARNING, learner

NOISE = {"family": "normal", "predictor": "x", "variance": 1}


def states(table, next, initial=0, model=None, **keys):
    state = {"next": next, "noise": 0, "initial": initial, **keys}
    document = {"states": {"x": state}, "observations": {"y": NOISE}, **(model or {})}
    return cc.fit(document, pd.DataFrame(table).assign(y=0.0)).data["smoothed_mean"]


def predictor(expression, table):
    model = {"observations": {"y": NOISE | {"predictor": expression}}}
    return cc.fit(model, pd.DataFrame(table).assign(y=0.0)).data["expected"][:, 0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2 * a - a / 4 + -1", [0.75, 2.5, 6]),
        ("-a ** 2 + 2 ^ a", [1, 0, 0]),
        ("exp(log(a)) + sqrt(4) * logistic(0)", [2, 3, 5]),
        ("(a > 1) + 10 * (a <= 2) + 100 * (1 < a < 4)", [10, 111, 1]),
        ("a != 2 and not a == 1 or a == 2", [0, 1, 1]),
        ('(side == "left") - (side != "left")', [1, -1, -1]),
        ("side == lag(side)", [0, 0, 1]),
        ('lag(side) == "left"', [0, 1, 0]),
        ("lag(a) + 10 * lead(a) + 100 * lag(lag(a))", [20, 41, 102]),
        ("fill(gappy, 7) + blank(gappy)", [1, 8, 3]),
        ("key_resp.rt + `two words` + lambda", [6, 6, 6]),
        ("digits + truth", [2.5, 2, 4]),
        ('a == "2"', [0, 1, 0]),
    ],
)
def test_expressions(expression, expected):
    table = {"a": [1, 2, 4], "side": ["left", "right", "right"], "gappy": [1, None, 3]}
    table |= {
        "key_resp.rt": 1,
        "two words": 2,
        "lambda": 3,
        "digits": ["1.5", "2", "3"],
        "truth": [True, False, True],
    }
    np.testing.assert_allclose(predictor(expression, table), expected)


def test_an_input_acts_on_the_next_trial_unless_it_leads():
    table = {"u": [1, 10, 100]}
    np.testing.assert_allclose(states(table, "x + u")[:, 0], [0, 1, 11])
    np.testing.assert_allclose(states(table, "x + lead(u)")[:, 0], [0, 10, 110])
    before = {"initial_at": "before"}
    np.testing.assert_allclose(
        states(table, "0.5 * x + lead(u)", 8, before)[:, 0], [5, 12.5, 106.25]
    )


def test_nothing_crosses_from_one_subject_or_visit_to_the_next():
    for column in ("subject", "visit"):
        table = {column: list("aabb"), "u": [1, 2, 3, 4]}
        np.testing.assert_allclose(predictor("lag(u) + 10 * lead(u)", table), [20, 1, 40, 3])
        np.testing.assert_allclose(states(table, "x + u")[:, 0], [0, 1, 0, 3])
        np.testing.assert_allclose(states(table, "x + u", common=True)[:, 0], [0, 1, 3, 6])


def test_interleaved_subjects_come_back_in_the_tables_order():
    table = {"subject": list("baba"), "u": [1, 2, 3, 4], "trial": [1, 1, 2, 2]}
    np.testing.assert_allclose(states(table, "x + u")[:, 0], [0, 0, 1, 2])


def test_a_skipped_trial_decays_states_but_leaves_copies_and_has_no_inputs():
    table = {"trial": [1, 3], "u": [8, 1], "cue": ["a", "a"]}
    np.testing.assert_allclose(
        states(table, "0.5 * x + u + log(u) * 0 + (u < 2) + 1")[:, 0], [0, 5.5]
    )
    np.testing.assert_allclose(states(table, "0.5 * x + u + 1", by="cue")[:, 0], [0, 9])


def test_restart_and_when():
    table = {"block": [1, 1, 2, 2, 2], "trial": [1, 2, 1, 2, 3], "u": [1, 2, None, 4, 5]}
    result = states(table, "2 * x + u", "block", restart="block", when="not blank(u)")
    np.testing.assert_allclose(result[:, 0], [1, 3, 2, 2, 8])


def test_each_copy_starts_from_its_own_level():
    model = {"parameters": {"x0": {"by": "cue", "value": {"a": 1, "b": 5}}}}
    result = states({"cue": list("bba")}, "x + 1", "x0", model, by="cue")
    np.testing.assert_allclose(result, [[1, 5], [1, 6], [1, 7]])


def test_the_hybrid_learner_matches_a_loop():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"stimulus": rng.integers(4, size=50), "reward": rng.normal(size=50)})
    table["correct"] = rng.integers(2, size=50)
    equations = {
        "value": {"by": "stimulus", "next": "value + 0.2 * (reward - value)"},
        "actor": {"by": "stimulus", "next": "actor + 0.3 * (reward - value)"},
        "q": {"next": "q + 0.1 * (reward - q)"},
    }
    model = {
        "states": {name: own | {"noise": 0, "initial": 0} for name, own in equations.items()},
        "observations": {"correct": {"family": "bernoulli", "predictor": "0.4 * actor + 0.6 * q"}},
    }
    value, actor, q, total, history = np.zeros(4), np.zeros(4), 0.0, 0.0, []
    for stimulus, reward, correct in table.itertuples(index=False):
        history.append([*value, *actor, q])
        total -= np.log1p(np.exp((1 - 2 * correct) * (0.4 * actor[stimulus] + 0.6 * q)))
        actor[stimulus] += 0.3 * (reward - value[stimulus])
        value[stimulus] += 0.2 * (reward - value[stimulus])
        q += 0.1 * (reward - q)
    fit = cc.fit(model, table)
    assert fit.log_likelihood == pytest.approx(total, abs=1e-10)
    np.testing.assert_allclose(fit.data["smoothed_mean"], history, atol=1e-12)
    assert fit.design.state_labels[3:5] == ["value[3]", "actor[0]"]


def test_a_flag_censors_whatever_the_cell_holds():
    def fitted(rt, **censor):
        model = (
            cc.load_model("learning")
            .fix(LEARNING)
            .update({"observations": {"rt": {"censor": censor}}})
        )
        return cc.fit(model, pd.DataFrame({"rt": rt, "correct": 1, "timeout": [0, 1, 1, None]}))

    flagged = fitted([0.5, 0, None, 3], above=2, when="timeout")
    assert flagged.censored[:, 0].tolist() == [0, 1, 1, 1]
    assert flagged.log_likelihood == fitted([0.5, 2, 2, 2], above=2).log_likelihood


def test_an_observation_applies_only_when_its_condition_holds():
    table = learner(0, 30).assign(kind=np.resize(["go", "stop"], 30))
    model = cc.load_model("learning").fix(LEARNING)
    conditional = model.update({"observations": {"rt": {"when": 'kind == "go"'}}})
    blanked = table.assign(rt=table["rt"].where(table["kind"] == "go"))
    assert (
        cc.fit(conditional, table.assign(rt=blanked["rt"].fillna(-1))).log_likelihood
        == cc.fit(model, blanked).log_likelihood
    )
    assert "never equals 'go'. Did you mean 'goo'?" in str(
        cc.fit(conditional, table.replace({"go": "goo"}))
    )


def test_a_model_maps_onto_other_columns_and_extends_another(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: learning\ncolumns: {rt: Response time, correct: key.corr}\n"
        "parameters: {c0: {value: 3e-1}}\n"
    )
    table = learner(0, 50)
    theirs = table.rename(columns={"rt": "Response time", "correct": "key.corr"})
    expected = cc.fit(cc.load_model("learning").fix(c0=0.3), table).estimates
    pd.testing.assert_series_equal(cc.fit(tmp_path / "mine.yaml", theirs).estimates, expected)


@pytest.mark.parametrize(
    ("rates", "flagged"), [((0.2, 0.9), True), ((0.0, 0.3), True), ((0.5, 0.5), False)]
)
def test_a_lead_that_gives_the_choice_away_is_flagged(rates, flagged):
    table = learner(0, 120)
    table["reward"] = np.random.default_rng(0).random(120) < np.where(
        table["correct"], rates[1], rates[0]
    )
    model = (
        cc.load_model("learning")
        .fix(LEARNING)
        .update({"states": {"learning": {"next": "learning + 0.1 * lead(reward)"}}})
    )
    assert any("gives 'correct' away" in flag for flag in cc.fit(model, table).flags) == flagged
