"""gazerig's invariants, to run against your own functions from your own tests.

Each check raises `AssertionError` with the broken law, the simplest input that breaks it, and the
likely cause.
"""

from gazerig.testing.angles import check_angles
from gazerig.testing.normalisation import check_normalisation
from gazerig.testing.screens import check_ray_to_screen
from gazerig.testing.trackers import check_tracker

__all__ = ["check_angles", "check_normalisation", "check_ray_to_screen", "check_tracker"]
