"""Models that were trained to call tools, and which of them suit a machine."""

from typing import NamedTuple

from talos._gateways.local.hardware import Hardware, memory_needed

_BYTES_PER_TOKEN = 50_000  # An allowance: the true figure is in the file, which is not here yet.


class Suggestion(NamedTuple):
    name: str
    link: str
    bytes: int
    light: bool  # At most about 4 billion parameters work on each token, which a CPU can bear.

    @property
    def needs(self) -> int:
        return memory_needed(self.bytes, _BYTES_PER_TOKEN)


# From small to large. A quantisation names the file, because publishers rename their files.
SUGGESTIONS = (
    Suggestion("qwen3.5-2b", "unsloth/Qwen3.5-2B-GGUF:Q4_K_M", 1_280_835_840, light=True),
    Suggestion("qwen3.5-4b", "unsloth/Qwen3.5-4B-GGUF:Q4_K_M", 2_740_937_888, light=True),
    Suggestion("qwen3.5-9b", "unsloth/Qwen3.5-9B-GGUF:Q4_K_M", 5_680_522_464, light=False),
    Suggestion("gpt-oss-20b", "ggml-org/gpt-oss-20b-GGUF:MXFP4", 12_109_566_624, light=True),
    Suggestion("qwen3.6-35b-a3b", "unsloth/Qwen3.6-35B-A3B-GGUF:UD-Q4_K_M", 22_134_528_992, light=True),
)


def fitting(machine: Hardware) -> list[Suggestion]:
    return [model for model in SUGGESTIONS if model.needs <= machine.room]


def best(machine: Hardware) -> Suggestion | None:
    """The largest that fits and is not slow here."""
    quick = [model for model in fitting(machine) if model.light or model.needs <= machine.gpu_room]
    return quick[-1] if quick else None
