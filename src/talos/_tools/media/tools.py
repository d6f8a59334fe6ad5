"""The image, speech and video tools. Every start loads this file, so their work is in the others."""

import time
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar

from msgspec import Struct

from talos._base.errors import UsageError
from talos._gateways.gateways import Gateway
from talos._home.settings import Medium
from talos._protocol.tool import Proposal, ToolError
from talos._tools.base import Tool

if TYPE_CHECKING:
    from talos._tools.media.maker import Maker

A = TypeVar("A")
SPEECH_ENDS = "2027-01-06"  # OpenAI shuts its Speech API down then. Its Videos API is gone already.


class _MediaTool(Tool[A]):
    openai_model: ClassVar[str] = ""

    def works_here(self) -> bool:
        return not self.why_not()

    def why_not(self) -> str:
        try:
            self.chosen()
        except ToolError as error:
            return str(error)
        return ""

    def default_model(self) -> str:
        return self.openai_model

    def chosen(self) -> tuple[Medium, Gateway, str, str | None]:
        """The settings, the gateway, the model's name there and the key."""
        gateways = self.workspace.gateways
        named: Medium | None = getattr(gateways.settings.values.media, self.name)
        try:
            return self._usable(named)
        except ToolError:
            if named or not (hosted := gateways.hosted()):
                raise
            return self._usable(Medium(f"{hosted}/default"))

    async def maker(self) -> "Maker":
        from talos._tools.media.maker import Maker

        return await Maker(self.workspace, *self.chosen()).priced(self.name)

    def _usable(self, named: Medium | None) -> tuple[Medium, Gateway, str, str | None]:
        gateways = self.workspace.gateways
        unset = ToolError(f'It needs model = "GATEWAY/MODEL" under [media.{self.name}] in the settings.')
        if named is None and not self.default_model():
            raise unset
        medium = named or Medium(f"openai/{self.default_model()}")
        try:
            gateway, model = gateways.split(medium.model)
            key = gateways.key(gateway)
        except UsageError as error:
            raise (ToolError(f"[media.{self.name}] cannot be used. {error}") if named else unset) from None
        if named is None and not (key and gateway.kind_name == "openai"):
            raise unset
        if not gateway.has_media:
            way_out = f"Name an OpenAI-compatible one under [media.{self.name}]."
            raise ToolError(f"The gateway {gateway.name} makes no media. {way_out}")
        return medium, gateway, model, key


class _Picture(Struct):
    prompt: str
    path: str
    shape: Literal["square", "landscape", "portrait"] = "square"


class Image(_MediaTool[_Picture]):
    name = "image"
    summary = "make a picture"
    description = "Make a picture from a prompt, and save it as a new .png, .jpg or .webp file. It costs money."
    arguments = _Picture
    openai_model = "gpt-image-2.6-flare"

    async def prepare(self, arguments: _Picture) -> Proposal:
        from talos._tools.media import image

        return image.propose(await self.maker(), arguments.prompt, arguments.path, arguments.shape)


class _Spoken(Struct):
    text: str
    path: str
    voice: str | None = None


class Speech(_MediaTool[_Spoken]):
    name = "speech"
    summary = "make audio from text"
    description = (
        "Speak up to 4,096 characters of text into a new .mp3, .wav, .opus, .aac or .flac file. It costs money."
    )
    arguments = _Spoken
    openai_model = "tts-1"

    def default_model(self) -> str:
        return self.openai_model if time.strftime("%Y-%m-%d", time.gmtime()) < SPEECH_ENDS else ""

    async def prepare(self, arguments: _Spoken) -> Proposal:
        from talos._tools.media import speech

        return speech.propose(await self.maker(), arguments.text, arguments.path, arguments.voice)


class _Clip(Struct):
    path: str
    prompt: str | None = None
    seconds: int = 4
    size: str | None = None
    job: str | None = None


class Video(_MediaTool[_Clip]):
    name = "video"
    summary = "make a video"
    description = (
        "Make a video from a prompt, and save it as a new .mp4 file. It costs money by the second. Most models take 4, "
        "8 or 12 `seconds`, and a `size` such as 1280x720. With `job`, it collects one begun earlier, at no new cost."
    )
    arguments = _Clip

    async def prepare(self, arguments: _Clip) -> Proposal:
        from talos._tools.media import video

        making = await self.maker()
        if arguments.job:
            return video.propose_collecting(making, arguments.job, arguments.path)
        return video.propose(making, arguments.prompt or "", arguments.path, arguments.seconds, arguments.size)
