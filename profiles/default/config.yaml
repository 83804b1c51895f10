# Snakemake reads this on every run, and it overrides --profile, so it stays minimal.
keep-going: true
# Each job's stamp says whether it is current, so Snakemake need keep no history of its own.
drop-metadata: true
ignore-incomplete: true
rerun-triggers: [mtime]
# qverdict locks the results folder itself, with a lock that ends with the process.
nolock: true
# The executor takes every ready job at once and queues it, so there is no rate to limit.
scheduler: qverdict
max-jobs-per-timespan: 1000000/1s
