# snakemake --profile profiles/slurm. docs/clusters.md explains each setting.
executor: slurm
jobs: 50 # submissions in the queue at once
local-cores: 1 # summaries and the report run where Snakemake does
retries: 2 # each with twice the memory and time
latency-wait: 60
slurm-status-command: squeue # needs no accounting database
slurm-init-seconds-before-status-checks: 10
slurm-pass-command-as-script: true # so that paths stay text
default-resources:
  pack_minutes: 10 # estimated work in one submission
  # slurm_account: my-account
  # slurm_partition: my-partition
