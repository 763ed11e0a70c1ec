"""Sub-pixel motion between the frames of a window."""
