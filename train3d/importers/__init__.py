"""Turning other tools' datasets into dataset folders."""
