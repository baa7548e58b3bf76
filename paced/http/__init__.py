"""Retries for HTTP clients: requests, httpx, aiohttp, urllib, and the OpenAI and Anthropic SDKs.

None of them is imported. Their errors and responses are recognised by their names and attributes.
"""

from paced.http._retry import ResponseError, retry

__all__ = ["ResponseError", "retry"]
