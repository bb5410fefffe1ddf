"""3D gaze studies on synthetic infrared eye images."""

__version__ = "0.1.0"
