"""Turns Whisper, as its makers publish it, into CTranslate2's format. That library's own converter needs PyTorch."""

import json
import os
import shutil
from typing import Any

import numpy
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file

_COPIED = ("tokenizer.json", "preprocessor_config.json")
FILES = ("config.json", "generation_config.json", "model.safetensors", *_COPIED)


def convert(source: str, target: str) -> None:
    shape, decoding, tokenizer = (_json(source, name) for name in (*FILES[:2], "tokenizer.json"))
    weights = _Weights(load_file(os.path.join(source, "model.safetensors")))
    spec = WhisperSpec(
        *(shape[f"{side}_{what}"] for side in ("encoder", "decoder") for what in ("layers", "attention_heads"))
    )
    for side in ("encoder", "decoder"):
        weights.fill_side(getattr(spec, side), side)
    for name in ("conv1", "conv2"):
        weights.fill(getattr(spec.encoder, name), f"encoder.{name}")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights.get("decoder.embed_tokens.weight")

    ids = tokenizer["model"]["vocab"] | {one["content"]: one["id"] for one in tokenizer["added_tokens"]}
    names = {number: token for token, number in ids.items()}
    first_time = ids["<|notimestamps|>"] + 1
    spec.register_vocabulary([names.get(at, f"<|{(at - first_time) / 50:.2f}|>") for at in range(shape["vocab_size"])])
    spec.config.suppress_ids = decoding["suppress_tokens"]
    spec.config.suppress_ids_begin = decoding["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(decoding.get("lang_to_id", {}).values())
    spec.config.alignment_heads = decoding.get("alignment_heads", [])
    spec.validate()
    spec.optimize("int8")
    os.mkdir(target)
    spec.save(target)
    for name in _COPIED:
        shutil.copy(os.path.join(source, name), target)


def _json(folder: str, name: str) -> Any:
    with open(os.path.join(folder, name), encoding="utf-8") as file:
        return json.load(file)


class _Weights:
    def __init__(self, tensors: dict[str, Any]) -> None:
        self._tensors = tensors

    def get(self, name: str) -> Any:
        return self._tensors[f"model.{name}"].astype("float32")

    def fill(self, part: Any, *names: str) -> None:
        """Several layers of the original are stacked into one. A key's projection has no bias there."""
        part.weight = numpy.concatenate([self.get(f"{name}.weight") for name in names])
        rows = len(part.weight) // len(names)
        part.bias = numpy.concatenate(
            [numpy.zeros(rows, "float32") if name.endswith("k_proj") else self.get(f"{name}.bias") for name in names]
        )

    def fill_side(self, stack: Any, side: str) -> None:
        stack.position_encodings.encodings = self.get(f"{side}.embed_positions.weight")
        self._norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            at = f"{side}.layers.{number}"
            self._attention(layer.self_attention, f"{at}.self_attn", ("qkv", ("out",)))
            if side == "decoder":
                self._attention(layer.attention, f"{at}.encoder_attn", ("q", "kv", ("out",)))
            self._norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
            self.fill(layer.ffn.linear_0, f"{at}.fc1")
            self.fill(layer.ffn.linear_1, f"{at}.fc2")

    def _attention(self, part: Any, name: str, groups: tuple[str | tuple[str], ...]) -> None:
        self._norm(part.layer_norm, f"{name}_layer_norm")
        for linear, group in zip(part.linear, groups, strict=True):
            self.fill(linear, *(f"{name}.{one}_proj" for one in group))

    def _norm(self, part: Any, name: str) -> None:
        part.gamma, part.beta = self.get(f"{name}.weight"), self.get(f"{name}.bias")
