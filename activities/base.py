"""The worker makes one instance of every class in each module's `ACTIVITIES`."""

from freshgate.services import Services


class Activities:
    def __init__(self, services: Services) -> None:
        self.services = services
