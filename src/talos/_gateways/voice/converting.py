"""Turns Whisper's published weights into CTranslate2's format. That library's own converter needs PyTorch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy
from ctranslate2.specs import WhisperSpec
from safetensors import safe_open
from tokenizers import Tokenizer


def convert(source: str, target: str) -> None:
    shape = json.loads(Path(source, "config.json").read_bytes())
    generation = json.loads(Path(source, "generation_config.json").read_bytes())
    spec = WhisperSpec(
        *(shape[f"{half}_{n}"] for half in ("encoder", "decoder") for n in ("layers", "attention_heads"))
    )
    with safe_open(Path(source, "model.safetensors"), "numpy") as file:
        _Weights(file).fill(spec)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    ids = Tokenizer.from_file(str(Path(source, "tokenizer.json"))).get_vocab()
    times = [f"<|{step * 0.02:.2f}|>" for step in range(shape["vocab_size"] - len(ids))]  # Older tokenizers lack them.
    spec.register_vocabulary(sorted(ids, key=ids.__getitem__) + times)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(target)
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(Path(source, name), Path(target, name))


class _Weights:
    def __init__(self, file: Any) -> None:
        self._file, self._names = file, set(file.keys())

    def fill(self, spec: Any) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = self._get("decoder.embed_tokens.weight")
        for name, half in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            half.position_encodings.encodings = self._get(f"{name}.embed_positions.weight")
            self._norm(half.layer_norm, f"{name}.layer_norm")
            for number, layer in enumerate(half.layer):
                at = f"{name}.layers.{number}"
                self._attention(layer.self_attention, f"{at}.self_attn", "q k v", "out")
                if name == "decoder":
                    self._attention(layer.attention, f"{at}.encoder_attn", "q", "k v", "out")
                self._linear(layer.ffn.linear_0, f"{at}.fc1")
                self._linear(layer.ffn.linear_1, f"{at}.fc2")
                self._norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")

    def _attention(self, spec: Any, at: str, *groups: str) -> None:
        for linear, group in zip(spec.linear, groups, strict=True):
            self._linear(linear, *(f"{at}.{part}_proj" for part in group.split()))
        self._norm(spec.layer_norm, f"{at}_layer_norm")

    def _linear(self, spec: Any, *names: str) -> None:
        """Several are fused into one."""
        weights = {name: self._get(f"{name}.weight") for name in names}
        spec.weight = numpy.concatenate(list(weights.values()))
        spec.bias = numpy.concatenate([self._bias(name, len(weight)) for name, weight in weights.items()])

    def _bias(self, name: str, length: int) -> Any:
        return self._get(f"{name}.bias") if f"model.{name}.bias" in self._names else numpy.zeros(length, numpy.float32)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._get(f"{name}.weight"), self._get(f"{name}.bias")

    def _get(self, name: str) -> Any:
        return self._file.get_tensor(f"model.{name}").astype(numpy.float32, copy=False)
