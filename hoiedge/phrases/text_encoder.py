"""SigLIP's text tower, run in NumPy a layer at a time so that it never lies in memory whole."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np

from hoiedge.bundles.manifest import TextSpec
from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.files import atomic, cache_folder
from hoiedge.errors import UsageError

_TOKENS, _PADDING = 64, 1
_LAYERS, _HEADS = 12, 12
_BATCH = 16


def embed_texts(spec: TextSpec, texts: Sequence[str]) -> Floats:
    """Unit vectors [texts, width]. Each is kept in the cache, so the tower sees a text once."""
    paths = {text: _cached(spec, text) for text in texts}
    if new := [text for text, path in paths.items() if not path.exists()]:
        from hoiedge.bundles.hub import HubFile  # slow to import

        tokenizer = HubFile(spec.repository, spec.revision, spec.tokenizer, file="tokenizer.json")
        ids = _tokenise(tokenizer.fetch(), new)
        tensors = HubFile(spec.repository, spec.revision, spec.sha256, spec.parts).tensors()
        for start in range(0, len(new), _BATCH):
            vectors = _run(tensors, ids[start : start + _BATCH])
            for text, vector in zip(new[start:], vectors, strict=False):
                with atomic(paths[text]) as draft:
                    vector.tofile(draft)
    return np.array([np.fromfile(paths[text], np.float32) for text in texts])


def _cached(spec: TextSpec, text: str) -> Path:
    return cache_folder() / "phrases" / sha256(f"{spec.sha256} {text}".encode()).hexdigest()


def _tokenise(path: Path, texts: list[str]) -> Ints:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    tokenizer.enable_padding(length=_TOKENS, pad_id=_PADDING)
    encodings = tokenizer.encode_batch(texts)
    for text, found in zip(texts, encodings, strict=True):
        if len(found.ids) > _TOKENS:
            raise UsageError(
                f"{text[:70]!r}... is too long: it makes {len(found.ids)} tokens, and the model "
                f"reads {_TOKENS}; a few words work best"
            )
        # The tokenizer spells out in bytes what it never saw in training.
        if any(token.startswith("<0x") for token in found.tokens):
            raise UsageError(f"the model cannot read all of {text!r}; write it in English")
    return np.array([found.ids for found in encodings])


def _run(tensors: Mapping[str, Array], ids: Ints) -> Floats:
    def linear(values: Array, key: str) -> Array:
        rows = values.reshape(-1, values.shape[-1]) @ tensors[f"text_model.{key}.weight"].T
        return np.reshape(rows + tensors[f"text_model.{key}.bias"], (*values.shape[:-1], -1))

    def norm(values: Array, key: str) -> Array:
        values = values - values.mean(-1, keepdims=True)
        values *= tensors[f"text_model.{key}.weight"] / np.sqrt(values.var(-1)[..., None] + 1e-6)
        return np.asarray(values + tensors[f"text_model.{key}.bias"])

    tokens = tensors["text_model.embeddings.token_embedding.weight"][ids]
    tokens += tensors["text_model.embeddings.position_embedding.weight"]
    for layer in (f"encoder.layers.{k}" for k in range(_LAYERS)):
        normed = norm(tokens, f"{layer}.layer_norm1")
        query, key, value = (
            linear(normed, f"{layer}.self_attn.{part}_proj")
            .reshape(*ids.shape, _HEADS, -1)
            .swapaxes(1, 2)
            for part in "qkv"
        )
        logits = query @ key.swapaxes(2, 3) * query.shape[3] ** -0.5
        weights = np.exp(logits - logits.max(3, keepdims=True))
        mixed = (weights @ value / weights.sum(3, keepdims=True)).swapaxes(1, 2)
        tokens += linear(mixed.reshape(tokens.shape), f"{layer}.self_attn.out_proj")
        hidden = linear(norm(tokens, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1")
        hidden *= 0.5 + 0.5 * np.tanh(0.7978845608 * hidden * (1 + 0.044715 * hidden * hidden))
        tokens += linear(hidden, f"{layer}.mlp.fc2")
    pooled = linear(norm(tokens[:, -1], "final_layer_norm"), "head")
    return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)
