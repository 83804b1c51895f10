"""The Snakefile's side of the workflow: what is stale, how jobs start, what the console shows."""
