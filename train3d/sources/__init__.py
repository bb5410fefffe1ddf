"""Scenes and datasets behind one interface: training batches, and sittings."""
