"""One attempt at one model call, on any provider. SDKs and prices load only when used."""

from handloom.models.errors import ErrorKind, ModelError, retry_delay
from handloom.models.model import Model, as_model
from handloom.models.prices import Price
from handloom.models.prompt import Completion, OutputSchema, Prompt, ToolSchema

__all__ = [
    "Completion",
    "ErrorKind",
    "Model",
    "ModelError",
    "OutputSchema",
    "Price",
    "Prompt",
    "ToolSchema",
    "as_model",
    "retry_delay",
]
