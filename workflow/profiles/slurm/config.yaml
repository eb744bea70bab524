# snakemake --profile workflow/profiles/slurm
executor: slurm
jobs: 64
latency-wait: 60 # seconds for a file written on one node to show on another
retries: 1 # a fitting job that ran out of time or memory goes on where it stopped
default-resources:
  # slurm_account: my_account
  # slurm_partition: short
  mem_mb: 2000 * attempt
  runtime: 60 * attempt # minutes
set-resources:
  compile: {runtime: 15 * attempt}
  fit: {mem_mb: 1000 * attempt, runtime: 120 * attempt}
  estimates: {runtime: 15 * attempt}
  fit_group: {mem_mb: 8000 * attempt, runtime: 240 * attempt}
  draw: {mem_mb: 3000 * attempt}
