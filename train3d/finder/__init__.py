"""Finding the eyes in frames that come without eye points."""
