"""What the workflows do to the world."""
