# Snakemake reads this on every run, and it overrides --profile, so it stays minimal.
keep-going: true
rerun-incomplete: true
# Each job's stamp says whether it is current, so Snakemake need keep no history of its own.
drop-metadata: true
rerun-triggers: [mtime]
scheduler: greedy
