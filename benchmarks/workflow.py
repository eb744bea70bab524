"""Whole processes: Snakemake on two cores, and `compass fit`. The kernels are compiled first.

Run `python -m benchmarks.workflow`, or add `--quick` to check the script on small cohorts.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import compass_core as cc
from compass_core.study.folder import make_study_folder

TRUTH = {"drift": 0.05, "rt_variance": 0.05, "b0": -0.3, "b1": -0.2, "c0": 0.3}
MODELS = ["learning", "learning_unlinked", "learning_choice_rt"]
TRIALS = 160
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

SNAKEMAKE = ["-m", "snakemake", "results/study/estimates.csv", "--cores", "2"]
LOOP = f"""
import pandas as pd
import compass_core as cc

table, estimates = cc.read_trials("trials.csv"), {{}}
for name in {MODELS}:
    model = cc.load_model(name)
    for subject, rows in table.groupby("subject"):
        fit = cc.fit(model, rows)
        fit.save(f"loop/{{name}}/{{subject}}.nc")
        estimates[subject, name] = fit.summary()
pd.concat(estimates).to_csv("loop/estimates.csv")
"""
# A process starts with its parent's peak, so a small parent has to do the measuring.
PEAK_MEMORY = """
import resource, subprocess, sys

job = [sys.executable, "-m", "compass_core.study", "steps.fits:fit_shard", "study", "0"]
subprocess.run(job, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

Row = tuple[str, float, str, float, str]


def python(folder: Path, *arguments: str) -> str:
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | ONE_THREAD,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def seconds(folder: Path, *arguments: str, repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        python(folder, *arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def new_study(folder: Path, subjects: int, models: list[str]) -> list[str]:
    """Make a study of `subjects`, and return the CSV lines of one more."""
    make_study_folder(folder)
    config = f"studies: {{study: {{data: trials.csv, models: {models}}}}}"
    (folder / "config/config.yaml").write_text(config)
    table = cc.simulate("learning", parameters=TRUTH, subjects=subjects + 1, trials=TRIALS, seed=0)
    cc.fit("learning", table[:TRIALS]).to_xarray()  # compiles
    text = table[["subject", "trial", "rt", "correct"]].to_csv(index=False, float_format="%.4g")
    lines = text.splitlines(keepends=True)
    (folder / "trials.csv").write_text("".join(lines[:-TRIALS]))
    return lines[-TRIALS:]


def against_a_loop(folder: Path, subjects: int) -> list[Row]:
    newcomer = new_study(folder, subjects, MODELS)
    loop, clean = seconds(folder, "-c", LOOP), seconds(folder, *SNAKEMAKE)
    with (folder / "trials.csv").open("a") as table:
        table.writelines(newcomer)
    added = seconds(folder, *SNAKEMAKE)
    work = f"{subjects:,} subjects × {len(MODELS)} models, to estimates.csv"
    return [
        (work, clean, "one Python loop", loop, "faster"),
        ("Adding one subject to that study", added, "that run from clean", clean, "under 15%"),
    ]


def whole_report(folder: Path, subjects: int) -> float:
    """The seconds from stored fits to the report: analyses, figures and the page."""
    new_study(folder, subjects, MODELS[:1])
    python(folder, *SNAKEMAKE)
    return seconds(folder, "-m", "snakemake", "--cores", "2")


def reports(folder: Path, subjects: int) -> Row:
    few, many = (whole_report(folder / str(n), n) for n in (subjects // 10, subjects))
    work = f"From stored fits to the report, {subjects // 10:,} subjects"
    return work, few, f"{subjects:,}", many, "linear"


def rerun_and_memory(folder: Path, subjects: int) -> tuple[float, float]:
    """The seconds of a run with nothing to do, and a fitting job's peak memory in MB."""
    new_study(folder, subjects, MODELS[:1])
    python(folder, *SNAKEMAKE)
    rerun = seconds(folder, *SNAKEMAKE, repeats=3)
    shutil.rmtree(folder / "results/study/fits")
    peak = int(python(folder, "-c", PEAK_MEMORY))
    return rerun, peak / (2**20 if sys.platform == "darwin" else 2**10)


def one_fit(folder: Path) -> Row:
    new_study(folder, 1, MODELS[:1])
    compass = str(Path(sys.executable).with_name("compass"))
    ours = seconds(folder, compass, "fit", "learning", "trials.csv", "-o", "fit.nc", repeats=5)
    imports = "import numba, xarray, scipy.optimize"
    peer = seconds(folder, "-c", imports, repeats=5)
    return "`compass fit`, whole process", ours, f"`{imports}`", peer, "within 1.5×"


def run(quick: bool = False) -> list[Row]:
    """Rows of (work, our seconds, peer, its seconds, target). Memory is printed."""
    few, many, cohort = (5, 50, 20) if quick else (50, 5000, 1000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (small, least), (large, most) = (rerun_and_memory(folder / str(n), n) for n in (few, many))
        print(f"A fitting job's peak: {least:.0f} MB at {few} subjects, {most:.0f} MB at {many:,}.")
        return [
            (
                f"Nothing to do, at {many:,} subjects",
                large,
                f"at {few} subjects",
                small,
                "within 2×",
            ),
            *against_a_loop(folder / "cohort", cohort),
            reports(folder / "reports", cohort),
            one_fit(folder / "one"),
        ]


if __name__ == "__main__":
    for work, ours, peer, theirs, target in run("--quick" in sys.argv):
        ratio = f"{ours / theirs:.2f} of its time, target {target}"
        print(f"{work}: {ours:.2f} s; {peer}: {theirs:.2f} s; {ratio}")
