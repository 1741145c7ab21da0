"""Addresses as people write them. Nothing is called."""

import pytest

from zmem.llm.routing import target_of
from zmem.llm.types import Request
from zmem.search.embedders.endpoint import address_of
from zmem.system.config import Config


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("::", "http://[::1]:11434"),
        ("http://localhost:9000/v1/", "http://localhost:9000"),
    ],
)
def test_chat_and_embeddings_read_ollama_host_alike(machine, host, base):
    settings = {"ZMEM_LLM_MODE": "local", "ZMEM_LLM_LOCAL_MODEL": "m", "ZMEM_EMBEDDER": "ollama", "OLLAMA_HOST": host}
    config = Config(machine.env | settings)

    assert target_of(config, Request("trial", "", "")).url == f"{base}/api/chat"
    assert address_of(config) == f"{base}/api/embed"


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/embeddings"])
def test_an_endpoint_may_be_a_host_a_base_or_the_whole_address(machine, path):
    config = Config(machine.env | {"ZMEM_EMBEDDER": "openai", "ZMEM_EMBEDDER_URL": f"https://models.invalid{path}"})
    assert address_of(config) == "https://models.invalid/v1/embeddings"
