"""Builds a GGUF file of a very small real model, for tests against real servers. The file is cached."""

import json
import os
from pathlib import Path

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model's own template knows no tools, and a server then drops them.
TEMPLATE = """\
{%- for message in messages -%}
  {{- '<|im_start|>' ~ ('user' if message.role == 'tool' else message.role) ~ '\\n' -}}
  {%- if message.role == 'tool' -%}
    {{- '<tool_response>\\n' ~ message.content ~ '\\n</tool_response>' -}}
  {%- else -%}
    {{- message.content or '' -}}
  {%- endif -%}
  {%- if loop.first and tools -%}
    {{- '\\n\\nTools:\\n' -}}
    {%- for tool in tools -%}{{- tool | tojson ~ '\\n' -}}{%- endfor -%}
    {{- 'To use one, write:\\n<tool_call>\\n{"name": "...", "arguments": {}}\\n</tool_call>' -}}
  {%- endif -%}
  {%- for call in message.tool_calls or [] -%}
    {{- '<tool_call>\\n{"name": "' ~ call.function.name ~ '", "arguments": ' -}}
    {{- call.function.arguments | tojson ~ '}\\n</tool_call>' -}}
  {%- endfor -%}
  {{- '<|im_end|>\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n' -}}{%- endif -%}
"""


def small_model(cache: Path) -> Path:
    import hashlib

    from talos._base.locks import locked

    path = cache / f"small-{hashlib.sha256(TEMPLATE.encode()).hexdigest()[:8]}.gguf"
    with locked(str(path)):
        if not path.exists():
            _convert(cache, path.with_suffix(".part"))
            os.replace(path.with_suffix(".part"), path)
    return path


def _convert(cache, target):
    import gguf
    import numpy
    import safetensors
    from huggingface_hub import hf_hub_download

    def fetch(name):
        return Path(hf_hub_download(REPOSITORY, name, cache_dir=cache / "hub", token=False)).read_bytes()

    config, tokenizer = json.loads(fetch("config.json")), json.loads(fetch("tokenizer.json"))
    writer = gguf.GGUFWriter(target, "llama")
    for setting, key in {
        "context_length": "max_position_embeddings", "embedding_length": "hidden_size",
        "block_count": "num_hidden_layers", "feed_forward_length": "intermediate_size",
        "head_count": "num_attention_heads", "head_count_kv": "num_key_value_heads", "rope_freq_base": "rope_theta",
        "layer_norm_rms_eps": "rms_norm_eps", "bos_token_id": "bos_token_id", "eos_token_id": "eos_token_id",
    }.items():  # fmt: skip
        getattr(writer, f"add_{setting}")(config[key])
    by_number = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    control = {token["id"] for token in tokenizer["added_tokens"]}
    numbers = range(len(by_number))
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_number[number] for number in numbers])
    writer.add_token_types([gguf.TokenType.CONTROL if n in control else gguf.TokenType.NORMAL for n in numbers])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)
    names, eight_bits = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"]),
        gguf.GGMLQuantizationType.Q8_0,
    )
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in safetensors.deserialize(fetch("model.safetensors")):
        # bfloat16 is the upper half of a float32.
        weights = (numpy.frombuffer(tensor["data"], numpy.uint16).astype(numpy.uint32) * 65536).view(numpy.float32)
        weights = weights.reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp wants each rotated pair side by side.
            order = numpy.arange(len(weights)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
            weights = weights[order.ravel()]
        gguf_name = names.get_name(name.removesuffix(".weight")) + ".weight"
        if weights.ndim == 2:
            writer.add_tensor(gguf_name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(gguf_name, weights)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
