"""The shipped weights; finding, checking and running models."""
