"""Each function here yields the figures that a study's results allow, which may be none."""
