"""Finding and loading the embedder that a configuration asks for."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from zmem.model.errors import ZmemError
from zmem.resources import enable_site_packages
from zmem.search.embedders.protocol import Embedder, EmbedderError
from zmem.system.config import Config

RUNTIME = ("numpy", "onnxruntime", "tokenizers")
# The file that zmem downloads, ZMem 0.8's name for it, and the layout of the model's own repository.
MODEL_FILES = ("model_quantized.onnx", "minilm.onnx", "onnx/model_quantized.onnx", "model.onnx", "onnx/model.onnx")


def model_file(folder: Path) -> Path | None:
    """Return the model's file in a folder, or None if it or its tokenizer is missing."""
    if not (folder / "tokenizer.json").is_file():
        return None
    return next((folder / name for name in MODEL_FILES if (folder / name).is_file()), None)


def is_endpoint(config: Config) -> bool:
    return config.text("embedder") != "local"


def is_configured(config: Config) -> bool:
    """Return whether embeddings are on and there is a model or an endpoint. It is cheap enough for a hook."""
    return config.flag("embeddings") and (is_endpoint(config) or model_file(config.models) is not None)


def identity(config: Config) -> tuple[object, ...]:
    """Return a value that is equal for two configurations that one loaded embedder can serve."""
    if is_endpoint(config) and config.flag("embeddings"):
        names = ("embedder", "embedder_url", "embedder_model", "embedder_key", "python")
        return (*map(config.text, names), config.env.get("OLLAMA_HOST"))
    return (model_file(config.models), config.text("python")) if is_configured(config) else ()


def why_unavailable(config: Config) -> str:
    """Return why embeddings cannot be used, or "" if they can."""
    if not config.flag("embeddings"):
        return "switched off by the embeddings setting"
    if not is_configured(config):
        return "the model is not downloaded; run `zmem setup`"
    if is_endpoint(config) and not config.text("embedder_model"):
        return "the embedder_model setting is empty"
    if config.text("embedder") == "openai" and not config.text("embedder_url"):
        return "the embedder_url setting is empty"
    enable_site_packages()
    missing = [package for package in (("numpy",) if is_endpoint(config) else RUNTIME) if not find_spec(package)]
    return f"this Python lacks {', '.join(missing)}; run `zmem setup`" if missing else ""


def load_embedder(config: Config) -> Embedder:
    """Return the configured embedder, or raise `EmbedderError` with the reason."""
    reason, model = why_unavailable(config), model_file(config.models)
    if is_endpoint(config) and not reason:
        from zmem.search.embedders.endpoint import Endpoint

        try:
            return Endpoint(config)
        except ZmemError as error:
            raise EmbedderError(f"the embedder's URL: {error}") from error
    if reason or not model:
        raise EmbedderError(reason)
    try:
        from zmem.search.embedders.minilm import MiniLM

        return MiniLM(model, config.models / "tokenizer.json")
    except Exception as error:  # onnxruntime and tokenizers raise classes with no common root
        cause = str(error).partition("\n")[0][:200]
        raise EmbedderError(f"the model does not load ({cause}); run `zmem model download`") from error
