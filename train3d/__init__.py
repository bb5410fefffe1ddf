"""The personalised gaze network of Lindén et al., and its training.

This file and `config` import no torch, so that settings are checked before any slow work.
"""
