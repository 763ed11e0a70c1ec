"""The SQLite store of events and evidence."""
