"""What the two APIs of the OpenAI SDK share."""

import ssl

import httpx2
import openai

from handloom.models.adapter import Json
from handloom.models.apis.raw import RawAdapter
from handloom.models.endpoint import Endpoint
from handloom.models.providers import OPENAI
from handloom.models.request import schemas
from handloom.models.request.names import portable_name
from handloom.models.sdk_internals import forget_ambient_headers
from handloom_contracts.messages import Media


class OpenAIAdapter(RawAdapter):
    @staticmethod
    def connect(
        endpoint: Endpoint, http: httpx2.AsyncClient, tls: ssl.SSLContext
    ) -> openai.AsyncOpenAI:
        client = openai.AsyncOpenAI(
            api_key=endpoint.key, base_url=endpoint.url, max_retries=0, http_client=http
        )
        client.admin_api_key = None
        if not (endpoint.home and endpoint.provider is OPENAI):
            client.organization = client.project = None
            forget_ambient_headers(client)
        return client

    def output_format(self) -> Json | None:
        if self.prompt.output and (schema := self.output_schema(schemas.OPENAI)):
            name = portable_name(self.prompt.output.name)
            return {"name": name, "schema": schema, "strict": True}
        return None


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.base64}"
