"""Who sits before the camera: their anatomy, poses and looks."""
