"""A small ONNX sentence model as the `embedder=` of recall."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from context_mode.errors import MissingExtraError, SettingsError
from context_mode.messages.values import well_formed
from context_mode.strategies.recall import Embedder

MAX_TOKENS = 256
# This spares the tokenizer a text that it would cut anyway.
_MAX_CHARACTERS = 16 * MAX_TOKENS


def load_embedder(name: str) -> Embedder:
    """Load a Hugging Face repository or a folder, such as Xenova/all-MiniLM-L6-v2.

    It needs `tokenizer.json` and `onnx/model.onnx`. In a folder, `model.onnx` will do.
    """
    try:
        model = _SentenceModel(name)
    except ImportError:
        raise MissingExtraError("embeddings") from None
    except Exception as error:
        # The hub's and the runtime's errors share no narrower base.
        raise SettingsError(
            f"the embedder {name!r} can't be loaded: {error}. Name a Hugging Face "
            "repository or a folder that has tokenizer.json and onnx/model.onnx."
        ) from error
    # One text a run: padding would make a vector depend on its batch, and gains
    # little on a CPU.
    return lambda texts: np.array([model.embed(text) for text in texts])


class _SentenceModel:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer_file, model_file = _find_files(name)
        self._tokenizer = Tokenizer.from_file(tokenizer_file).compile()
        self._truncation = Truncation(MAX_TOKENS)
        self._session = onnxruntime.InferenceSession(
            model_file, providers=["CPUExecutionProvider"]
        )
        self._input_names = [node.name for node in self._session.get_inputs()]

    def embed(self, text: str) -> NDArray[np.float32]:
        """Return the mean of the text's token vectors, at unit length."""
        # The tokenizer refuses lone surrogates.
        text = well_formed(text[:_MAX_CHARACTERS])
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], np.int64)
        known_inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        inputs = {name: known_inputs[name] for name in self._input_names}
        batch = self._session.run(None, inputs)[0]
        # A model that has pooled already gives one vector, not one for each token.
        vectors = np.atleast_2d(batch[0])
        mean: NDArray[np.float32] = vectors.mean(axis=0)
        return mean / np.linalg.norm(mean)


def _find_files(name: str) -> tuple[str, str]:
    """Return the paths of the tokenizer and the model, downloading them if need be."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        model_file = folder / "model.onnx"
        if not model_file.exists():
            model_file = folder / "onnx" / "model.onnx"
        return str(folder / "tokenizer.json"), str(model_file)

    from huggingface_hub import hf_hub_download

    tokenizer_path = hf_hub_download(name, "tokenizer.json")
    model_path = hf_hub_download(name, "onnx/model.onnx")
    return tokenizer_path, model_path
