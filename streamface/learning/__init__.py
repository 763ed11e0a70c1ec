"""Learns from folders of faces: training, calibration and the papers' experiments."""
