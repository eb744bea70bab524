project.add_section("overview:section")


localrules:
    refit,


# Never take its output as ancient(): when this rule has to run, Snakemake would then overlook
# every other reason to run the jobs after it, and leave stale results.
rule compile:
    """Compile the engine once, so that parallel jobs do not each do it."""
    input:
        project.engine,
    output:
        touch("results/.work/compiled_for_{use}"),
    log:
        "results/.work/compile_{use}.log",
    priority: 2
    conda:
        ENVIRONMENT
    shell:
        step("kernels:for_{wildcards.use}", of_study=False)


rule simulate:
    input:
        project.inputs(lambda study: [study.work / "simulation.json"]),
        "results/.work/compiled_for_simulation",
    output:
        "results/{study}/data/trials.csv",
        "results/{study}/data/truth.csv",
    log:
        "results/{study}/logs/simulate.log",
    conda:
        ENVIRONMENT
    shell:
        step("simulated:simulate_study")


rule refit:
    """A token that each stored fit is tied to, so that --forceall really refits."""
    output:
        "results/{study}/.work/token",
    log:
        "results/{study}/logs/refit.log",
    conda:
        ENVIRONMENT
    shell:
        "echo $(date) $RANDOM $RANDOM > {output:q}"


rule fit:
    """Write fits/<model>/<subject>.nc for one shard's subjects, where they are out of date."""
    input:
        project.task,
        project.simulated,
        "results/{study}/.work/token",
        "results/.work/compiled_for_fitting",
    output:
        "results/{study}/.work/fitted/{shard}.jsonl",
    log:
        "results/{study}/logs/fit_{shard}.log",
    priority: 1
    conda:
        ENVIRONMENT
    shell:
        step("fits:fit_shard", "shard")


rule estimates:
    input:
        project.per_shard("results/{study}/.work/fitted/{shard}.jsonl"),
        project.trials,
        project.inputs(lambda study: [study.work / "roster.json"]),
        project.watch("estimates", code=["study/tables.py"]),
    output:
        report("results/{study}/estimates.csv", category="{study}"),
        "results/{study}/fits.csv",
        "results/{study}/.work/outcome.json",
    log:
        "results/{study}/logs/estimates.log",
    priority: 1
    conda:
        ENVIRONMENT
    shell:
        step("tables:collect")
