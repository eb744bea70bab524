project.add_section(
    "papers:section",
    needs=lambda study: (
        [study.folder / "paper.nc"] if study.config.paper and study.config.paper.computes else []
    ),
)


rule paper:
    """The fits and simulations that a paper's figures need beyond the study's own."""
    input:
        project.trials,
        project.watch(
            "paper",
            lambda study: (study.config.paper, study.plan["models"]),
            code=[
                *("engine", "model", "model/builtin/*.yaml", "fitting"),
                *("analysis/learners.py", "analysis/scores.py", "papers/*.py"),
            ],
        ),
        "results/.work/compiled_for_fitting",
        "results/.work/compiled_for_simulation",
    output:
        "results/{study}/paper.nc",
    log:
        "results/{study}/logs/paper.log",
    priority: 1
    conda:
        ENVIRONMENT
    shell:
        step("papers:compute")
