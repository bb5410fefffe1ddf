"""Fixation maps: where people are likely to look in a picture."""
