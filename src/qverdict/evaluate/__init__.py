"""Questions put to trained runs. Nothing here is imported by training."""
