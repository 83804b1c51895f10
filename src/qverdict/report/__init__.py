"""From a study's result files to a page, figures and a table for a paper."""
