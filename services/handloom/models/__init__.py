"""One attempt at one model call, on any provider. SDKs and prices load only when used."""

from handloom.models.adapter import Adapter
from handloom.models.call import complete, warm_up
from handloom.models.clients import close_clients
from handloom.models.errors import ErrorKind, ModelError, retry_delay
from handloom.models.model import Model, as_model
from handloom.models.prompt import Completion, OutputSchema, Prompt, ToolSchema
from handloom.models.request.turns import ReplyTurn
from handloom.models.settings import Price
from handloom.models.tokens import bound, estimate_tokens
from handloom_contracts.messages import Usage

__all__ = [
    "Adapter",
    "Completion",
    "ErrorKind",
    "Model",
    "ModelError",
    "OutputSchema",
    "Price",
    "Prompt",
    "ReplyTurn",
    "ToolSchema",
    "Usage",
    "as_model",
    "bound",
    "close_clients",
    "complete",
    "estimate_tokens",
    "retry_delay",
    "warm_up",
]
