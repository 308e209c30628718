"""Asks a server for a model's loaded window, often far below its trained size."""

from typing import Any
from urllib.parse import urlencode

from context_mode.formats.provider import field_at
from context_mode.formats.streams import objects_at
from context_mode.llm.failures import ModelError
from context_mode.llm.model import ModelClient

# A request waits for the probe, so a slow server is soon given up on.
PROBE_SECONDS = 3.0


def probe(
    base_url: str,
    model: str | None = None,
    *,
    api_key: str | None = None,
    format: str = "chat",
) -> int | None:
    """Return the window in tokens, or None when the server can't tell.

    llama.cpp, vLLM, Ollama, LM Studio and OpenRouter can. Without `model`, it is the
    window that all the loaded models share.
    """
    with ModelClient(base_url, api_key, PROBE_SECONDS, format) as client:
        endpoint = client.endpoint
        questions = [
            (endpoint.target("/models"), _listed_windows),
            (endpoint.native_target("/props"), _llama_cpp_windows),
            (endpoint.native_target("/api/ps"), _ollama_windows),
            (endpoint.native_target("/api/v1/models"), _lm_studio_windows),
        ]
        for target, read_windows in questions:
            try:
                answer = client.get(target)
            except ModelError as error:
                if error.kind in ("unreachable", "timeout"):
                    # The other routes would take as long to say as little.
                    return None
                continue
            window = _choose_window(read_windows(answer, model), model)
            if window is not None:
                return window
            if model and _llama_cpp_windows(answer, model) == [0]:
                return _routed_window(client, model)
    return None


def _routed_window(client: ModelClient, model: str) -> int | None:
    """Ask llama.cpp's router, which has no window itself, about a loaded model."""
    query = urlencode({"model": model, "autoload": "false"}, errors="replace")
    try:
        answer = client.get(client.endpoint.native_target("/props", query.encode()))
    except ModelError:
        return None
    return _choose_window(_llama_cpp_windows(answer, model), model)


def _listed_windows(answer: Any, model: str | None) -> list[object]:
    """Read the list of models of vLLM or OpenRouter.

    A bare `context_length` is ignored, since other servers put the trained size there.
    """
    entries = objects_at(answer, "data")
    windows = []
    for entry in entries:
        if model in (None, entry.get("id")):
            windows.append(
                entry.get("max_model_len")
                or field_at(entry, "top_provider", "context_length")
                or _parent_of(entry, entries).get("max_model_len")
            )
    return windows


def _parent_of(entry: dict[str, Any], entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the entry of the model that a LoRA adapts, or an empty one."""
    for other in entries:
        if other.get("id") == entry.get("parent"):
            return other
    return {}


def _llama_cpp_windows(answer: Any, model: str | None) -> list[object]:
    # This server has one model, and answers to any name.
    return [field_at(answer, "default_generation_settings", "n_ctx")]


def _ollama_windows(answer: Any, model: str | None) -> list[object]:
    windows = []
    for entry in objects_at(answer, "models"):
        if model is None or entry.get("name") in (model, f"{model}:latest"):
            windows.append(entry.get("context_length"))
    return windows


def _lm_studio_windows(answer: Any, model: str | None) -> list[object]:
    windows = []
    for entry in objects_at(answer, "models"):
        if entry.get("type") == "embedding":
            continue
        for instance in objects_at(entry, "loaded_instances"):
            if model in (None, entry.get("key"), instance.get("id")):
                windows.append(field_at(instance, "config", "context_length"))
    return windows


def _choose_window(reported: list[object], model: str | None) -> int | None:
    """Return the least window of one model's instances, or the one of all models."""
    windows = {window for window in reported if type(window) is int and window > 0}
    if not model and len(windows) > 1:
        # We can't know which of the models will be used.
        return None
    return min(windows, default=None)
