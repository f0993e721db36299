from freshgate.stores.leases import locked
from freshgate.stores.outbox import lane_of, lock_of


def attended(services, tenant):
    """As if another worker were storing the tenant's lane."""
    return locked(services.redis, lock_of(lane_of(tenant.name)), "the lane")
