"""An answer's life after it is stored: invalidation, refresh, material changes and approval."""
