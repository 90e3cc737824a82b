"""Every private member of the providers' SDKs that Handloom relies on."""

from typing import Any


def forget_ambient_headers(client: Any) -> None:
    """Drops what `openai` or `anthropic` took from OPENAI_CUSTOM_HEADERS or the like."""
    client._custom_headers.clear()


def credentials_holder(client: object) -> object:
    """`google-genai` keeps its key one level down."""
    return getattr(client, "_api_client", client)
