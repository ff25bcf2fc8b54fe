"""Contextual word vectors from a BERT-like model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gpcd.errors import UserError, import_extra
from gpcd.system.devices import resolve_device
from gpcd.system.products import use_fast_products

DEFAULT_EMBEDDER = "google-bert/bert-base-uncased"
_PIECES_PER_BATCH = 2048
_PIECES_ON_A_CPU = 512  # larger activations are mapped afresh in every layer, a page at a time
_DEVICE: ContextVar[str | torch.device] = ContextVar("device", default="auto")


@contextmanager
def embedding_on(device: str | torch.device) -> Iterator[None]:
    """Within the block, every loader embeds its sentences on this device."""
    before = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(before)


def download_advice(name: str) -> str:
    return (
        "Download config.json, tokenizer.json, tokenizer_config.json and model.safetensors from "
        f"https://huggingface.co/{name} into a folder, and set dataset.embedder to it."
    )


def is_local(name: str) -> bool:
    """Whether the model is a folder, or in Hugging Face's cache."""
    if Path(name).expanduser().is_dir():
        return True
    try:
        from huggingface_hub import try_to_load_from_cache

        return isinstance(try_to_load_from_cache(name, "config.json"), str)
    except (ImportError, ValueError):
        return False


def load_pretrained(name: str, device: torch.device, **tokenizing: Any) -> tuple[Any, Any]:
    """The tokenizer and the model, ready to embed."""
    transformers = import_extra("transformers", "text")
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **tokenizing)
        model = transformers.AutoModel.from_pretrained(name).to(device, torch.float32).eval()
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"Could not load the text encoder {name}. {download_advice(name)} ({cause})"
        ) from error
    use_fast_products(model)
    return tokenizer, model


class Window(NamedTuple):
    """Consecutive word pieces of one sentence, and the word (over all sentences) of each."""

    pieces: list[int]
    words: list[int]


class WordEmbedder:
    """A word's vector is the mean of the last layer's vectors for its word pieces.

    A sentence too long for the model is cut into windows. A word without pieces (a control
    character, say) is in no window.
    """

    def __init__(self, name: str) -> None:
        device = resolve_device(_DEVICE.get())
        self.tokenizer, self.model = load_pretrained(name, device, add_prefix_space=True)
        self.device = device
        self.width: int = self.model.config.hidden_size
        self.limit = min(self.tokenizer.model_max_length, self.model.config.max_position_embeddings)

    def batches(self, sentences: Sequence[Sequence[str]]) -> list[list[Window]]:
        """All windows, in batches of one length each, so that no work goes into padding."""
        batches = []
        windows = sorted(self._windows(sentences), key=lambda window: len(window.pieces))
        for length, alike in groupby(windows, lambda window: len(window.pieces)):
            while batch := list(islice(alike, max(1, _PIECES_PER_BATCH // length))):
                batches.append(batch)
        return batches

    def _windows(self, sentences: Sequence[Sequence[str]]) -> Iterator[Window]:
        first_word, room = 0, self.limit - 2
        for sentence in sentences:
            encoded = self.tokenizer(
                list(sentence), is_split_into_words=True, add_special_tokens=False
            )
            pieces, words = encoded["input_ids"], [first_word + i for i in encoded.word_ids()]
            for start in range(0, len(pieces), room):
                yield Window(pieces[start : start + room], words[start : start + room])
            first_word += len(sentence)

    @torch.no_grad()
    def embed(self, batch: Sequence[Window]) -> tuple[Tensor, Tensor]:
        """The words `[W]` of one batch, and their vectors `[W, width]`."""
        first, last = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        pieces = torch.tensor([[first, *window.pieces, last] for window in batch])
        parts = -(-pieces.numel() // _PIECES_ON_A_CPU) if self.device.type == "cpu" else 1
        outputs = map(self.model, pieces.to(self.device).chunk(parts))
        hidden = torch.cat([output.last_hidden_state[:, 1:-1] for output in outputs]).flatten(0, 1)
        word_of_piece = torch.tensor([window.words for window in batch]).flatten()
        words, slot, counts = word_of_piece.unique(return_inverse=True, return_counts=True)
        sums = torch.zeros(len(words), self.width).index_add_(0, slot, hidden.float().cpu())
        return words, sums / counts[:, None]
