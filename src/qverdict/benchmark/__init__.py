"""The Python door: a hybrid against its control, in memory, through the rules' functions."""
