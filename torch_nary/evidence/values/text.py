"""Labels as vectors: of their words and character n-grams, or from a sentence model."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
import torch.nn.functional as F
from torch import Tensor

from torch_nary.errors import InputError
from torch_nary.evidence.hashing import mix
from torch_nary.ops import cpu

_LENGTH = 1000  # The characters of a label that are read.
_BATCH = 64


def are_words(labels: Sequence[str]) -> bool:
    """Whether these labels are mostly letters, and so no codes such as ``Q42`` or ``/m/0f8l9c``."""
    text = "".join(labels[:: len(labels) // 200 + 1])
    return sum(map(str.isalpha, text)) > 5 * sum(map(str.isdigit, text))


def n_grams(labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a label's index and the hash of one of its words or their runs of 3 or 4 bytes."""
    texts = pc.utf8_slice_codeunits(pa.array(labels, pa.large_string()), 0, _LENGTH)
    texts = pc.replace_substring_regex(pc.utf8_lower(texts), r"[^\pL\pN\pM]+", " ")
    ends = pc.binary_length(texts).to_numpy().cumsum()
    return _n_grams(np.frombuffer("".join(texts.to_pylist()).encode(), np.uint8), ends)


def gram_vectors(labels: Sequence[str], grams: np.ndarray, rarity: np.ndarray) -> Tensor:
    """``[labels, grams]``, of unit length: the ``rarity`` of each hash that a label has."""
    label, gram = n_grams(labels)
    at = grams.searchsorted(gram)
    known = np.append(grams, 0)[at] == gram
    vectors = np.zeros((len(labels), len(grams)), np.float32)
    vectors[label[known], at[known]] = rarity[at[known]]
    return F.normalize(torch.from_numpy(vectors))


def hashed_vectors(labels: Sequence[str]) -> Tensor:
    """``[labels, 256]``, of unit length: each n-gram adds its rarity to one place, with a sign."""
    label, gram = n_grams(labels)
    _, same, times = np.unique(gram, return_inverse=True, return_counts=True)
    rarity = (
        np.log(1 + len(labels) / times).clip(min=0)[same]
        * (times[same] > 1)
        * (1 - (gram >> 7 & 2))
    )
    sums = np.bincount(label << 8 | gram & 255, rarity, len(labels) << 8)
    return F.normalize(torch.from_numpy(sums).float().view(-1, 256))


def common_grams(labels: Sequence[str], most: int) -> tuple[np.ndarray, np.ndarray]:
    """The hashes that most labels share, in rising order, and the log of their rarity."""
    label, gram = n_grams(labels)
    grams, times = np.unique_counts(gram[np.unique(gram ^ label, return_index=True)[1]])
    chosen = np.sort((-times).argsort(kind="stable")[: min(most, np.count_nonzero(times > 1))])
    return grams[chosen], np.log((len(labels) + 1) / times[chosen]).astype(np.float32)


@torch.no_grad()
def sentence_vectors(labels: Sequence[str], name: str) -> Tensor:
    """``[labels, dim]``, of unit length: the mean of a transformer's vectors of their tokens."""
    return _sentence_vectors(tuple(labels), name)


@lru_cache(4)  # Each trial of a fit asks for the same labels.
def _sentence_vectors(labels: tuple[str, ...], name: str) -> Tensor:
    tokenizer, model = _sentence_model(name)
    order, parts = np.argsort([len(label) for label in labels], kind="stable"), []
    for start in range(0, len(labels), _BATCH):
        texts = [labels[i][:_LENGTH].replace("_", " ") for i in order[start : start + _BATCH]]
        tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        parts.append(
            (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
        )
    vectors = torch.cat([torch.zeros(0, model.config.hidden_size), *parts]).float()
    return F.normalize(vectors[torch.from_numpy(order.argsort())])


@cache
def _sentence_model(name: str) -> tuple[Any, Any]:
    """A saved model may name any, so none of its code is run, and its weights are no pickle."""
    try:
        from transformers import AutoModel, AutoTokenizer

        with torch.random.fork_rng([]):
            model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False), model.eval()
    except ImportError:
        raise InputError('A sentence model needs: pip install "torch-nary[text]".') from None
    except (OSError, ValueError) as error:
        raise InputError(f"Could not load the sentence model {name!r}: {error}") from None


@cpu.kernel(nogil=True)
def _n_grams(text: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Saved models find their n-grams by these hashes, so they must never change."""
    label, gram = np.empty((2, 3 * (len(text) + len(ends))), np.int64)
    used = start = 0
    for i, end in enumerate(ends):
        word, window, length = 0, 32, 1  # A word starts and ends with a space.
        for at in range(start, end + 1):
            byte = int(text[at]) if at < end else 32
            word, window, length = mix(word, byte), window << 8 & 0xFFFFFF00 | byte, length + 1
            for size in (3, 4):
                if length >= size:
                    label[used], gram[used] = i, mix(window & (1 << 8 * size) - 1, size)
                    used += 1
            if byte == 32:
                label[used], gram[used] = i, word
                used += length > 2
                word, window, length = 0, 32, 1
        start = end
    return label[:used], gram[:used]
