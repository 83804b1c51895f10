"""A study: its validated settings, and the jobs that they call for. No numerical imports."""
