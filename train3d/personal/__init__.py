"""One user's calibration: fitting it, checking it, and its file."""
