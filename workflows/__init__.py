"""Temporal workflows: deterministic, with ids in and out and never question or answer text."""
