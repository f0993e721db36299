"""Source documents: reading, splitting, storing and retrieving them."""
