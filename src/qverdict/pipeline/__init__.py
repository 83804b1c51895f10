"""A study as steps, and the two ways to run them: on files under Snakemake, or in memory."""
