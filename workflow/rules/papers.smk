import glob

from compass_core.study.folder import WORKFLOW

SCRIPTS = glob.escape(f"{WORKFLOW}/scripts")

project.add_section(
    f"{WORKFLOW}/scripts/paper.py:section",
    needs=lambda study: (
        [study.folder / "paper.nc"] if study.config.paper and study.config.paper.computes else []
    ),
)


rule paper:
    """The fits and simulations that a paper's figures need beyond the study's own."""
    input:
        project.inputs(),
        "results/.work/compiled_for_fitting",
        "results/.work/compiled_for_simulation",
    output:
        "results/{study}/paper.nc",
    log:
        "results/{study}/logs/paper.log",
    priority: 1
    params:
        project.watch(
            lambda study, w: (study.config.paper, study.plan["models"], study.plan["data"]),
            code=[*digests.ANALYSIS_CODE, f"{SCRIPTS}/paper.py", f"{SCRIPTS}/papers/*.py"],
        ),
    shell:
        step(f"{WORKFLOW}/scripts/paper.py:compute")
