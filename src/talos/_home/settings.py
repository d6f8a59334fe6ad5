"""config.toml: what it can hold, and reading it."""

import re
import tomllib
import typing
import warnings
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from talos._base.errors import UsageError
from talos._base.words import shorten, suggestion
from talos._home.folder import Home
from talos._home.saved import has_eaten_backslash, pasting_advice, read_saved, refuse_txt_twin

Dollars = Annotated[float, Meta(ge=0, le=1e9)]
_SINGLE_QUOTES = "Put text with backslashes in 'single quotes'."


class Price(Struct, frozen=True):
    """Dollars per million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    cache_write: Dollars | None = None


class Gateway(Struct, frozen=True):
    kind: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    context_window: Annotated[int, Meta(gt=0)] | None = None
    price: Price | None = None
    stall_seconds: Annotated[float, Meta(gt=0, le=86_400)] | None = None
    fallback: str | None = None
    echo_reasoning: bool | None = None
    program: str | None = None  # For claude-code.


Seconds = Annotated[float, Meta(gt=0, le=3600)]
# Claude Code's names for the events work too. A hook that uses one gets Claude Code's names for the tools.
HOOK_EVENTS = {
    "before_tool": "PreToolUse", "after_tool": "PostToolUse", "prompt": "UserPromptSubmit",
    "session_start": "SessionStart", "stop": "Stop",
}  # fmt: skip


class Hook(Struct, frozen=True):
    event: str
    command: str
    match: str = ""
    timeout: Seconds = 60


def hook_problem(hook: Hook) -> str:
    if hook.event not in (*HOOK_EVENTS, *HOOK_EVENTS.values()):
        return f"there is no event {shorten(hook.event)}; use one of: {', '.join(HOOK_EVENTS)}"
    if not hook.command.strip() or "\0" in hook.command:
        return "its command is empty or holds a NUL character"
    try:
        with warnings.catch_warnings(action="error"):  # `[[:alpha:]]` would not match what it seems to.
            re.compile("" if hook.match == "*" else hook.match)
    except (re.error, OverflowError, RecursionError, Warning) as error:
        return f'its match is not a regular expression ({error}); write one such as "edit|write"'
    return ""


class FileProgram(Struct, frozen=True):
    """A language server or a formatter. A well-known one needs only its name."""

    command: str | tuple[str, ...] = ""
    files: tuple[str, ...] = ()
    enabled: bool = True
    timeout: Seconds | None = None
    sandbox: bool | None = None


class ToolSettings(Struct, frozen=True):
    disabled: tuple[str, ...] = ()
    token_budget: Annotated[int, Meta(ge=0)] = 6000
    find_language_servers: bool = True


class SandboxSettings(Struct, frozen=True):
    kind: Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    ask_in_accept_edits: bool = False


class WebSearch(Struct, frozen=True):
    service: Literal["duckduckgo", "brave", "tavily", "exa", "searxng", "gateway", "talos"] = "duckduckgo"
    base_url: str | None = None
    api_key_env: str | None = None
    price: Dollars | None = None  # For one search.
    model: str | None = None  # For "gateway": the GATEWAY/MODEL that searches, if not the session's.


class Browser(Struct, frozen=True):
    program: str | None = None
    profile: str | None = None  # The name of one that is kept. Otherwise each session has a private one.
    headless: bool = True
    seconds: Annotated[float, Meta(ge=1, le=600)] = 20  # How long a page may load, or not answer.


class Medium(Struct, frozen=True):
    model: str  # GATEWAY/MODEL
    price: Dollars | None = None  # For one picture, a thousand characters of speech, or a second of video.
    voice: str | None = None
    timeout: Seconds | None = None


class Media(Struct, frozen=True):
    image: Medium | None = None
    speech: Medium | None = None
    video: Medium | None = None


class ChatApp(Struct, frozen=True):
    folder: str = ""
    token_env: str | None = None
    app_token_env: str | None = None  # For Slack's socket.
    api_url: str | None = None
    forward_cards: bool = True


class Voice(Struct, frozen=True):
    whisper: str = "openai/whisper-small"  # On Hugging Face, or a folder.
    piper: str = "en_US-ljspeech-medium"  # One of Piper's voices, or an .onnx file.
    transcribe_with: str | None = None  # GATEWAY/MODEL
    speak_with: str | None = None
    gateway_voice: str = "alloy"
    language: str | None = None  # Of voice notes. Otherwise it is guessed from each.


class Phone(Struct, frozen=True):
    device: str = ""  # As `adb devices` names it.
    workspace: str = "/data/local/tmp/talos"
    adb: str = "adb"


class Privacy(Struct, frozen=True):
    commit_trailer: bool = True


class Values(Struct, frozen=True):
    model: str | None = None
    mode: str = "ask"
    effort: str = "default"
    review: bool = False
    surface: Literal["terminal", "window", "both"] = "terminal"
    gateways: dict[str, Gateway] = {}
    tools: ToolSettings = ToolSettings()
    sandbox: SandboxSettings = SandboxSettings()
    privacy: Privacy = Privacy()
    web_search: WebSearch = WebSearch()
    browser: Browser = Browser()
    media: Media = Media()
    chat: dict[str, ChatApp] = {}
    voice: Voice = Voice()
    phone: Phone = Phone()
    hooks: tuple[Hook, ...] = ()
    language_servers: dict[str, FileProgram] = {}
    formatters: dict[str, FileProgram] = {}
    chains: Any = {}  # The wallet checks these, so that a wrong one stops nothing else.


class Checked:
    """A TOML file that has been held against its shape, and the means to point at one of its values."""

    def __init__(self, path: str, text: str, shape: Any) -> None:
        self.path, self._text, self._shape = path, text, shape
        self.warnings: list[str] = []
        self.table = self._parse()
        self._check(self.table, shape, ())

    def error(self, key: tuple[str, ...], problem: str) -> UsageError:
        return UsageError(f"{self._place(key)}: {problem}")

    def _parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self._text)
        except RecursionError:
            raise UsageError(f"{self.path} is nested too deeply. Flatten it.") from None
        except tomllib.TOMLDecodeError as error:
            lines = self._text.rstrip("\n").split("\n")
            found = re.search(r"at line (\d+)", str(error))
            number = min(int(found[1]), len(lines)) if found else len(lines)
            cause = str(error).partition(" (at ")[0]
            raise UsageError(f"{self.path}, line {number}: {cause}. {_advice(lines[number - 1], cause)}") from None

    def _check(self, value: Any, shape: Any, key: tuple[str, ...]) -> None:
        """Walks down to each value, so that an error can name its key."""
        table = next((one for one in (shape, *typing.get_args(shape)) if hasattr(one, "__struct_fields__")), None)
        if typing.get_origin(shape) is dict and isinstance(value, dict):
            for name, item in value.items():
                self._check(item, typing.get_args(shape)[1], (*key, name))
        elif table and typing.get_origin(shape) is tuple:
            for number, item in enumerate(value if isinstance(value, list) else (), 1):
                self._check(item, table, (*key, str(number)))
        elif table and isinstance(value, dict):
            for name, item in value.items():
                if owner := next((one for one in table.__mro__ if name in getattr(one, "__annotations__", ())), None):
                    self._check(item, owner.__annotations__[name], (*key, name))
                else:
                    self._unknown((*key, name), table.__struct_fields__)
        elif any(map(has_eaten_backslash, value if isinstance(value, list) else [value])):
            raise self.error(key, f"a backslash in {'.'.join(key)} would be lost. {_SINGLE_QUOTES}")
        try:
            msgspec.convert(value, shape, strict=False)
        except msgspec.ValidationError as error:
            raise self.error(key, f"{'.'.join(key)} is wrong: {_plainly(str(error))}. Correct or remove it.") from None

    def _unknown(self, key: tuple[str, ...], known: tuple[str, ...]) -> None:
        problem = f"there is no setting {shorten('.'.join(key))}."
        # A slip of the hand must not switch a guard off. Anything else may belong to a newer Talos.
        if key[-1] == "api_key":
            raise self.error(key, f"{problem} Name the key's variable in api_key_env, or put the key in keys.json.")
        if hint := suggestion(key[-1].lower(), known, likeness=0.8):
            raise self.error(key, problem + hint)
        if self._shape is Values and key[-1] in ToolSettings.__struct_fields__:
            raise self.error(key, f"{problem} Put this line under [tools].")
        if len(key) > 1 and key[-1] in self._shape.__struct_fields__:
            raise self.error(key, f"{problem} Move this line above the first [table].")
        self.warnings.append(f"{self._place(key)}: {problem} It was ignored.")

    def _place(self, key: tuple[str, ...]) -> str:
        """The file, and the line that has most in common with this key."""
        best, line = 0, 0
        for number, found in _keys(self._text):
            shared = min(len(found), len(key))
            if found[:shared] == key[:shared] and shared > best:
                best, line = shared, number
        return f"{self.path}, line {line}" if line else self.path


class Settings(Checked):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text, Values)
        self.values = msgspec.convert(self.table, Values, strict=False)
        for number, hook in enumerate(self.values.hooks, 1):
            if problem := hook_problem(hook):
                raise self.error(("hooks", str(number)), f"hook {number} is wrong: {problem}.")

    @classmethod
    def load(cls, home: Home) -> "Settings":
        if (saved := read_saved(home.settings)) is None:
            refuse_txt_twin(home.settings)
        return cls(home.settings, saved.text if saved else "")


def _keys(text: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each line's number and full key, since tomllib keeps no positions."""
    table: tuple[str, ...] = ()
    listed: list[tuple[str, ...]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[(\[?)([^\]]+)\]", line):
            table = split_key(header[2])
            if header[1]:  # Each [[table]] goes by its number.
                listed.append(table)
                table = (*table, str(listed.count(table)))
            yield number, table
        elif pair := re.match(r"([^=#]+)=", line):
            yield number, table + split_key(pair[1])


def split_key(dotted: str) -> tuple[str, ...]:
    return tuple(part.strip("\"'") for part in re.findall(r""""[^"]*"|'[^']*'|[^.\s]+""", dotted))


def _advice(line: str, cause: str) -> str:
    if advice := pasting_advice(line):
        return advice
    if "\\" in line:
        return _SINGLE_QUOTES
    if "overwrite" in cause or "twice" in cause:
        return "It is set twice: remove one."
    return 'A line reads: name = "value"'


def _plainly(message: str) -> str:
    message = message.replace(" | null", "").replace("`", "").replace("Object missing required field", "it needs")
    names = {"str": "text", "int": "a whole number", "float": "a number", "array": "a [list]", "object": "a table"}
    message = re.sub(r"\b(str|int|float|array|object)\b", lambda found: names[found[1]], message.partition(" - at ")[0])
    return message[0].lower() + message[1:]
