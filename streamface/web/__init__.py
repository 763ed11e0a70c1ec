"""The review page, on which a person checks each match."""
