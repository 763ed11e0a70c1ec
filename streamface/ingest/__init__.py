"""Files, live streams and photos, as frames with true times."""
