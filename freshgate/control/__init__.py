"""Tenants, their settings, keys and rules. A change is in force in every process when its call returns."""
