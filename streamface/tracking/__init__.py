"""Finds faces, follows them, and cuts each track into windows of neighbouring frames."""
