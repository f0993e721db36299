"""Replays support questions through the matcher's own functions, with no servers and a scripted model."""
