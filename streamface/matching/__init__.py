"""The watchlist, features, S²R², calibration and verdicts."""
