"""Says which service, and which instance of it, a span or a metric comes from."""

from uuid import uuid4

from opentelemetry.sdk.resources import (
    SERVICE_INSTANCE_ID,
    SERVICE_NAME,
    OTELResourceDetector,
    Resource,
)


def resource_for(service: str) -> Resource:
    """What the environment sets wins over these defaults."""
    # A client and a worker in one process keep separate sums, so the process's id will not do.
    defaults = Resource.create({SERVICE_NAME: service, SERVICE_INSTANCE_ID: str(uuid4())})
    return defaults.merge(OTELResourceDetector().detect())
