"""A study over months. Each step runs Snakemake and looks at which fits were written."""

import os
import shutil

import pandas as pd
import xarray as xr

import compass_core as cc

ESTIMATES = "results/study/estimates.csv"
SPEED = """
parameters: {level: {}, spread: {min: 0}}
observations:
  rt: {family: lognormal, predictor: level, variance: spread}
"""


def both(*subjects):
    return {f"{model}/{subject}" for model in ("learning", "speed") for subject in subjects}


def test_only_what_changed_is_refitted(lab, cohort, fitted_study, tmp_path):
    data, model = lab.folder / "trials.csv", lab.folder / "speed.yaml"
    config = {"data": str(data), "models": ["learning", str(model)]}
    lab.configure(**config, shards=2)
    model.write_text(SPEED)
    cohort[cohort["subject"] != "s01"].to_csv(data, index=False)
    assert lab.refits(ESTIMATES) == both("s02", "s03", "s04")

    # Neither times nor Snakemake's own records decide.
    data.touch(), model.touch()
    assert lab.refits(ESTIMATES) == set()
    assert set(lab.jobs) <= {"read"}

    # A newcomer at the top of the table moves everyone's rows, in a file that seems old.
    cohort.to_csv(data, index=False)
    os.utime(data, (0, 0))
    assert lab.refits(ESTIMATES, "--dry-run") == set()
    assert lab.refits(ESTIMATES) == both("s01")
    assert lab.jobs == ["read", "fit", "estimates"]

    # The same, after Snakemake's records are lost.
    cohort.loc[3, "correct"] = 1 - cohort.loc[3, "correct"]
    cohort.to_csv(data, index=False)
    os.utime(data, (0, 0))
    shutil.rmtree(lab.folder / ".snakemake")
    assert lab.refits(ESTIMATES) == {"learning/s01"}

    # One model reads `correct`. One subject's edit, one deleted fit, one subject who withdraws.
    cohort.loc[45, "correct"] = 1 - cohort.loc[45, "correct"]
    cohort[cohort["subject"] != "s04"].to_csv(data, index=False)
    assert lab.refits(ESTIMATES) == {"learning/s02"}
    assert set(lab.stored()) == both("s01", "s02", "s03")
    (lab.results / "fits/speed/s03.nc").unlink()
    assert lab.refits(ESTIMATES) == {"speed/s03"}

    # A pending compilation, as after an upgrade, must not hide other work.
    (lab.folder / "results/.work/compiled_for_fitting").unlink()
    model.write_text(SPEED.replace("lognormal", "normal"))
    assert lab.refits(ESTIMATES) == {"speed/s01", "speed/s02", "speed/s03"}

    clean = fitted_study(**config)
    for name in ("estimates.csv", "fits.csv"):
        assert (lab.results / name).read_bytes() == (clean.folder / name).read_bytes()
    for name in lab.stored():
        ours, theirs = (folder / "fits" / f"{name}.nc" for folder in (lab.results, clean.folder))
        xr.testing.assert_identical(xr.load_dataset(ours), xr.load_dataset(theirs))
    estimates = pd.read_csv(lab.results / "estimates.csv").set_index(["subject", "model"])
    direct = cc.fit("learning", cohort[cohort["subject"] == "s02"]).estimates
    stored = estimates.loc["s02"].loc["learning"].set_index("parameter")["estimate"]
    assert (stored - direct).abs().max() < 1e-6

    assert lab.refits(ESTIMATES, "-R", "refit") == both("s01", "s02", "s03")
    assert lab.refits(ESTIMATES, "--forceall") == both("s01", "s02", "s03")
