"""Doing the runs, here or on Slurm."""
