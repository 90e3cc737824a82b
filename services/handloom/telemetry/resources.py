"""Says which service, and which process of it, a span or a metric comes from."""

from opentelemetry.sdk.resources import SERVICE_NAME, Resource


def resource_for(service: str) -> Resource:
    """A service name that is set in the environment wins over `service`."""
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        return resource.merge(Resource({SERVICE_NAME: service}))
    return resource
