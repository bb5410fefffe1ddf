"""Calibration without targets, from the way that people look at pictures: Wang, Wang and Ji.

This file, `config` and `viewings` import no torch.
"""
