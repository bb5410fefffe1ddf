"""The preview picture of a scene or a dataset."""
