from compass_core.study.analysis_config import ANALYSIS_CODE, RECOVERY_CODE, entry_files

project.add_section(
    "analysis_report:section",
    needs=lambda study: (
        [study.folder / name for name in ("comparison.csv", "regressors.csv", "analysis")]
        + [study.work / "analysis.json"]
        if study.model_names
        else []
    ),
)
project.add_section(
    "recovery:section",
    needs=lambda study: (
        [study.folder / "recovery" / "parameters.csv", study.work / "recovery.json"]
        if study.model_names and study.config.recovery.runs
        else []
    ),
)


rule assess:
    """Scores, residuals, regressors and whatever `analysis:` asks, where they are out of date."""
    input:
        "results/{study}/.work/fitted/{shard}.jsonl",
        project.watch("assess", lambda study: study.config.analysis, code=ANALYSIS_CODE),
        lambda w: project.trials(w) if project[w.study].config.analysis.has_extras else [],
        project.inputs(
            lambda study: (
                ["results/.work/compiled_for_simulation"]
                if study.config.analysis.has_extras
                else []
            )
        ),
    output:
        "results/{study}/.work/assessed/{shard}.json",
    log:
        "results/{study}/logs/assess_{shard}.log",
    conda:
        ENVIRONMENT
    shell:
        step("analysis:assess_shard", "shard")


rule compare:
    input:
        project.per_shard("results/{study}/.work/assessed/{shard}.json"),
        "results/{study}/estimates.csv",
        project.trials,
        project.inputs(entry_files),
        project.watch("compare", lambda study: [entry_files(study), study.config.recovery.runs > 0]),
    output:
        report("results/{study}/comparison.csv", category="{study}"),
        "results/{study}/regressors.csv",
        directory("results/{study}/analysis"),
        "results/{study}/.work/analysis.json",
    log:
        "results/{study}/logs/compare.log",
    conda:
        ENVIRONMENT
    shell:
        step("analysis:tabulate")


rule recover:
    """Simulate one shard's subjects from their fits, and fit every model to each simulation."""
    input:
        "results/{study}/.work/fitted/{shard}.jsonl",
        project.trials,
        project.watch("recover", lambda study: study.config.recovery, code=RECOVERY_CODE),
        "results/.work/compiled_for_simulation",
    output:
        "results/{study}/.work/recovered/{shard}.json",
    log:
        "results/{study}/logs/recover_{shard}.log",
    conda:
        ENVIRONMENT
    shell:
        step("recovery:recover_shard", "shard")


rule recovery:
    input:
        project.per_shard("results/{study}/.work/recovered/{shard}.json"),
        "results/{study}/estimates.csv",
    output:
        report("results/{study}/recovery/parameters.csv", category="{study}"),
        "results/{study}/recovery/confusion.csv",
        "results/{study}/recovery/estimates.csv",
        "results/{study}/recovery/choices.csv",
        "results/{study}/.work/recovery.json",
    log:
        "results/{study}/logs/recovery.log",
    conda:
        ENVIRONMENT
    shell:
        step("recovery:tabulate")
