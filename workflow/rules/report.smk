localrules:
    page,
    index,


rule draw:
    """All of a study's figures, from stored results."""
    input:
        "results/{study}/estimates.csv",
        "results/{study}/fits.csv",
        project.trials,
        project.inputs(project.figure_inputs),
    output:
        report(directory("results/{study}/figures"), patterns=["{name}.png"], category="{study}"),
        "results/{study}/.work/parts.json",
    log:
        "results/{study}/logs/draw.log",
    conda:
        ENVIRONMENT
    shell:
        step("sections:draw_figures")


rule page:
    input:
        "results/{study}/.work/parts.json",
        "results/{study}/.work/outcome.json",
    output:
        report("results/{study}/report.html", category="{study}"),
    log:
        "results/{study}/logs/page.log",
    conda:
        ENVIRONMENT
    shell:
        step("report:write_report")


rule index:
    input:
        project.listing,
        expand("results/{study}/report.html", study=project.names(published=False)),
    output:
        "results/index.html",
    log:
        "results/.work/index.log",
    conda:
        ENVIRONMENT
    shell:
        step("report:write_index", of_study=False)
