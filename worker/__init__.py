"""The Temporal worker: its start-up, its schedules, and the dispatcher that starts queued jobs."""
