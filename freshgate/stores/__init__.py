"""LanceDB, which is the record; Redis, which is the hot state; and the link to Temporal."""
