"""How providers differ."""

from typing import Literal, NamedTuple

from talos._protocol.messages import Billing, Effort, Json

Wire = Literal["chat", "responses", "messages", "ollama"]


def _levels(key: str, names: str) -> dict[Effort, Json]:
    """The request's fields for each effort from off to max. A dot in the key goes one table down."""
    efforts: tuple[Effort, ...] = ("off", "low", "medium", "high", "xhigh", "max")
    outer, _, inner = key.partition(".")
    pairs = zip(efforts, names.split(), strict=True)
    return {effort: {outer: {inner: name} if inner else name} for effort, name in pairs}


class Kind(NamedTuple):
    wire: Wire
    efforts: dict[Effort, Json]
    base_url: str = ""
    url_variable: str = ""  # Overrides `base_url` for the gateway that needs no settings.
    key_variable: str = ""
    prices: str = ""  # Its name in genai-prices.
    default_model: str = ""
    billing: Billing = "metered"
    reports_cost: bool = False
    needs_reasoning: bool = False  # Every earlier reply must carry `reasoning_content`, even another model's.
    foreign_call: Json | None = None  # What a call from another model must carry.
    balance_path: str = ""


_PLAIN = _levels("reasoning_effort", "none low medium high high high")
_NESTED = _levels("reasoning.effort", "none low medium high xhigh max")

KINDS: dict[str, Kind] = {
    "anthropic": Kind(
        "messages", _levels("output_config.effort", "low low medium high xhigh max"), "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "anthropic", "claude-sonnet-5-6",
    ),
    "openai": Kind(
        "responses", _NESTED, "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "openai", "gpt-6.2-sol",
    ),
    "openrouter": Kind(
        "chat", _NESTED, "https://openrouter.ai/api/v1", "", "OPENROUTER_API_KEY", "openrouter",
        "anthropic/claude-sonnet-5.5", reports_cost=True, balance_path="/key",
    ),
    "deepseek": Kind(
        "chat", _levels("reasoning_effort", "- low high high high max") | {"off": {"thinking": {"type": "disabled"}}},
        "https://api.deepseek.com", "", "DEEPSEEK_API_KEY", "deepseek", "deepseek-v4-pro",
        needs_reasoning=True, balance_path="/user/balance",
    ),
    "gemini": Kind(
        "chat", _levels("reasoning_effort", "minimal low medium high high high"),
        "https://generativelanguage.googleapis.com/v1beta/openai", "", "GEMINI_API_KEY", "google", "gemini-3.8-flash",
        foreign_call={"google": {"thought_signature": "skip_thought_signature_validator"}},
    ),
    "chatgpt": Kind("responses", _NESTED, "https://api.openai.com/v1", prices="openai", billing="plan"),
    "claude-code": Kind(
        "messages", _levels("effort", "low low medium high xhigh max"), "https://api.anthropic.com",
        prices="anthropic", default_model="sonnet", billing="plan",
    ),
    "ollama": Kind(
        "ollama", _levels("think", "- low medium high high high") | {"off": {"think": False}},
        "http://127.0.0.1:11434", "OLLAMA_HOST", billing="local",
    ),
    "llama.cpp": Kind("chat", _PLAIN | {"off": {"chat_template_kwargs": {"enable_thinking": False}}}, billing="local"),
    "talos": Kind(
        "chat", _levels("reasoning_effort", "none low medium high xhigh max"), reports_cost=True, balance_path="/credit"
    ),
    "openai-compatible": Kind("chat", _PLAIN),
}  # fmt: skip
# Gateways that exist without settings, each with its kind.
BUILT_IN = {name: name for name, kind in KINDS.items() if kind.base_url} | {"local": "llama.cpp"}
