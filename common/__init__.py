"""Plumbing that every room needs. No gaze logic, numba or torch."""
