from compass_core.study.groups_config import GROUP_CODE
from compass_core.study.stamps import FITTING_CODE

project.add_section(
    "groups_report:section",
    needs=lambda study: (
        [study.folder / "groups" / "tables", study.work / "groups.json"]
        + [study.folder / "groups" / f"{name}.nc" for name in study.config.groups.named]
        if study.config.groups
        else []
    ),
)


rule fit_group:
    """One model fitted to all subjects: concatenated, with indicator inputs, or pooled."""
    input:
        "results/{study}/estimates.csv",
        project.trials,
        lambda w: project.watch(
            f"group_{w.model}",
            lambda study: study.config.groups.settings_of(w.model, study),
            code=[*GROUP_CODE, *FITTING_CODE, "analysis/scores.py"],
        )(w),
    output:
        "results/{study}/groups/{model}.nc",
        "results/{study}/.work/group_fits/{model}.json",
        "results/{study}/.work/group_scores/{model}.json",
    log:
        "results/{study}/logs/fit_group_{model}.log",
    priority: 1
    conda:
        ENVIRONMENT
    shell:
        step("groups:fit_group", "model")


rule group_statistics:
    """Tests, regressions, trajectories and model selection, and the group fits' tables."""
    input:
        "results/{study}/estimates.csv",
        "results/{study}/.work/analysis.json",
        project.trials,
        project.inputs(
            lambda study: [
                study.work / "group_fits" / f"{name}.json" for name in study.config.groups.named
            ]
        ),
        project.watch("groups", lambda study: study.config.groups, code=GROUP_CODE),
    output:
        directory("results/{study}/groups/tables"),
        "results/{study}/.work/groups.json",
    log:
        "results/{study}/logs/group_statistics.log",
    conda:
        ENVIRONMENT
    shell:
        step("groups:tabulate")
