"""Training and testing on a dataset folder."""
