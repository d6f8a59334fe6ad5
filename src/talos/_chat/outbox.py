"""What is to be sent. A letter stays on the disk until its app has taken it, and each chat gets its own in order."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._base.words import shorten, size
from talos._chat.seam import App, Block, Button, Later, Place, Rejected
from talos._chat.splitting import split
from talos._chat.state import Letter, Store, Upload
from talos._gateways.gateways import Gateways
from talos._home.crash import crash_line
from talos._home.masking import Mask
from talos._store.blobs import Blobs

MOST_MESSAGES = 25  # Of one text. A longer one comes as a file too.
_LONGEST_WAIT = 60.0


class Outbox:
    """Adding a letter saves nothing: the caller saves it together with what led to it, and then calls `flush`."""

    def __init__(
        self,
        store: Store,
        apps: Mapping[str, App],
        gateways: Gateways,
        start: Callable[[Coroutine[Any, Any, None]], object],
        tell: Callable[[str, str], None],
        mask: Mask,
    ) -> None:
        self._store, self._apps, self._gateways, self._start, self._tell = store, apps, gateways, start, tell
        self._mask = mask
        self._busy: dict[tuple[str, str], Letter | None] = {}  # The chats being served, and the letter on its way.

    def say(self, place: Place, text: str) -> None:
        self.add(place, [Block("plain", text)])

    def add(self, place: Place, blocks: Sequence[Block], part_of: str = "") -> None:
        messages = split(blocks := _whole(blocks), self._apps[place.app].fits, MOST_MESSAGES)
        if len(messages) > MOST_MESSAGES:
            self.upload(place, Upload("whole.txt", text="\n\n".join(block.text for block in blocks)))
            messages = [*messages[:2], [Block("plain", "That is only the start. All of it is in the file above.")]]
        self._store.state.outbox += [Letter(_new_id(), place, tuple(message), part_of=part_of) for message in messages]

    def put(
        self, place: Place, slot: str, blocks: Sequence[Block], buttons: Sequence[Button] = (), final: bool = False
    ) -> None:
        """Makes or replaces one message, which must fit."""
        outbox = self._store.state.outbox
        letter = Letter(_new_id(), place, _whole(blocks), tuple(buttons), slot=slot, final=final)
        on_its_way = self._busy.get((place.app, place.chat))
        waiting = next((at for at, one in enumerate(outbox) if one.slot == slot and one is not on_its_way), None)
        if waiting is None:
            outbox.append(letter)
        else:
            outbox[waiting] = letter

    def has(self, slot: str) -> bool:
        return slot in self._store.state.slots or any(one.slot == slot for one in self._store.state.outbox)

    def upload(self, place: Place, upload: Upload, part_of: str = "") -> None:
        upload = replace(upload, name=jsonl.whole_characters(upload.name))
        self._store.state.outbox.append(Letter(_new_id(), place, upload=upload, part_of=part_of))

    def crash_line(self, error: Exception) -> str:
        return crash_line(self._gateways.home, error, self._mask)

    def flush(self) -> None:
        self._store.save()
        for chat in {(one.place.app, one.place.chat) for one in self._store.state.outbox} - set(self._busy):
            if chat[0] in self._apps:
                self._busy[chat] = None
                self._start(self._serve(chat))

    async def _serve(self, chat: tuple[str, str]) -> None:
        app, state, failures = self._apps[chat[0]], self._store.state, 0
        while letter := next((one for one in state.outbox if (one.place.app, one.place.chat) == chat), None):
            self._busy[chat], wait = letter, app.pause(letter.place)
            try:
                await self._deliver(app, letter)
            except Later as error:
                wait = max(wait, error.seconds or min(2**failures / 2, _LONGEST_WAIT))
                failures = min(failures + 1, 20)
                if failures == 3:
                    self._tell(chat[0], f"A message is waiting, and will be sent later. {error}")
            except TalosError as error:
                self._give_up(letter, str(error))
            except Exception as error:  # One letter must not stop the others, now or at every start.
                self._give_up(letter, self.crash_line(error))
            else:
                failures, state.outbox = 0, [one for one in state.outbox if one is not letter]
            self._store.save()
            await asyncio.sleep(wait)
        del self._busy[chat]

    async def _deliver(self, app: App, letter: Letter) -> None:
        slots = self._store.state.slots
        if letter.upload:
            data = await self._content(letter.upload)
            if len(data) > app.most_upload:
                raise Rejected(f"It has {size(len(data))}, and the app takes {size(app.most_upload)} at most.")
            await app.upload(letter.place, letter.upload.name, data, letter.upload.medium)
        elif letter.slot in slots and not letter.buttons:
            await app.edit(*slots[letter.slot], letter.blocks)
        else:
            message = await app.send(letter.place, letter.blocks, letter.buttons, letter.id)
            slots |= {letter.slot: (letter.place, message)} if letter.slot else {}
        if letter.final:
            slots.pop(letter.slot, None)

    async def _content(self, upload: Upload) -> bytes:
        if upload.blob:
            if (data := Blobs(self._gateways.home, upload.session).get(upload.blob)) is None:
                raise Rejected("Its session has been deleted.")
            return data
        if upload.medium == "voice":
            from talos._gateways.voice import speak

            return await speak(self._gateways, upload.text)
        return upload.text.encode(errors="replace")

    def _give_up(self, letter: Letter, error: str) -> None:
        state = self._store.state
        state.outbox = [one for one in state.outbox if one is not letter]
        what = shorten(letter.upload.name) if letter.upload else "A message"
        self._tell(letter.place.app, f"{what} was not sent. {error}")
        if letter.part_of:
            self._bar_allowing(letter.part_of)
        if letter.upload:
            self.say(letter.place, f"{what} was not sent. {error}")
        elif letter.final:
            state.slots.pop(letter.slot, None)

    def _bar_allowing(self, slot: str) -> None:
        """Nobody is asked to allow what they could not read."""
        tickets = self._store.state.tickets
        for card in (one for one in self._store.state.outbox if one.slot == slot and one.buttons):
            card.buttons = card.buttons[-1:]  # The last one says no.
            session = tickets[card.buttons[0].data].session if card.buttons[0].data in tickets else ""
            card.blocks = (Block("plain", f"A card could not be sent whole. `talos attach {session}` shows it."),)


def _whole(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """No app takes half a character."""
    return tuple(replace(block, text=jsonl.whole_characters(block.text)) for block in blocks)


def _new_id() -> str:
    return os.urandom(8).hex()
