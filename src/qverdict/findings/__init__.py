"""From the scores of many runs to what a study found: summary, verdicts, record."""
