"""The models that cannot do the job where Talos itself runs on a phone."""

from urllib.parse import urlsplit

from talos._base import android
from talos._base.addresses import is_loopback
from talos._base.errors import UsageError
from talos._gateways.gateways import Gateway
from talos._gateways.listing import Facts

INSTEAD = "Choose a model that runs elsewhere, such as at OpenRouter, OpenAI, DeepSeek or a computer's Ollama."
_TOO_HEAVY = "a model on the phone itself is too slow for a session, and Android ends it when memory runs short"


def require_usable(gateway: Gateway, facts: Facts | None = None) -> None:
    """`facts` tell of an Ollama or llama-server behind an address that was given as OpenAI-compatible."""
    if not android.ON_ANDROID:
        return
    runs_models = gateway.kind.billing == "local" or bool(facts and (facts.is_ollama or facts.billing == "local"))
    if runs_models and _is_here(gateway.base_url):
        why = _TOO_HEAVY
    elif gateway.kind_name == "claude-code":
        why = "it needs the `claude` program, which is not made for Android"
    elif gateway.kind_name == "chatgpt" and android.lacks("jwt", "cryptography"):
        why = "a ChatGPT plan's sign-in is checked by a library (cryptography) that needs Rust"
    else:
        return
    raise UsageError(f"The gateway {gateway.name} cannot be used on Android: {why}. {INSTEAD}")


def refuse_download() -> None:
    if android.ON_ANDROID:
        raise UsageError(f"Talos runs no model on Android: {_TOO_HEAVY}. {INSTEAD}")


def _is_here(url: str) -> bool:
    return not url or is_loopback(url) or urlsplit(url).hostname in ("0.0.0.0", "::")
