# Snakemake applies this profile by itself.
keep-going: true # one study's fault does not stop the others
rerun-incomplete: true # after a kill, just run again
nolock: true # the workflow holds a lock of its own, which a kill releases
scheduler: greedy # every job takes one core, so there is nothing to optimise
