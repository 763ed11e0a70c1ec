"""Runs the pipeline over many sources: one after another, live side by side, or shared among workers."""
