"""The dashboard: server-rendered pages with no script, and no request to any other host."""
