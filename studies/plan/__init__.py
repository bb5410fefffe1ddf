"""From a study file to its runs. No torch, so that mistakes show at once."""
