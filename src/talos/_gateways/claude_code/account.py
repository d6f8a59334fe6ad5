"""One model behind the program. It stands where an `Account` does."""

import asyncio
import contextlib

from msgspec.structs import replace

from talos._base.jsonl import dig
from talos._base.threads import in_thread
from talos._gateways import limits, prices
from talos._gateways.account import cause_of
from talos._gateways.claude_code import program
from talos._gateways.claude_code.conversation import Conversation, OutOfStep
from talos._gateways.claude_code.listening import BrokenOff, Listener, reset_time
from talos._gateways.gateways import Gateway, Gateways
from talos._gateways.listing import Facts
from talos._protocol.events import Log, Notice, Replied, Spent
from talos._protocol.messages import Billing, Reply, Usage
from talos._protocol.model import ModelError, Request

_LEAST_WINDOW = 200_000  # The program names the real one only when a turn ends.
_PATIENCE_SECONDS = 300
_STARTING_SECONDS = 10
_ATTEMPTS = 3
_ODD = (KeyError, TypeError, AttributeError, ValueError, OverflowError)


class ClaudeAccount:
    priced = True

    def __init__(self, gateways: Gateways, gateway: Gateway, model: str) -> None:
        self._gateways = gateways
        self.gateway, self.model, self.name = gateway, model, f"{gateway.name}/{model}"
        self.window = gateway.config.context_window or _LEAST_WINDOW
        self._conversation: Conversation | None = None
        self._tariff = gateway.config.price and prices.from_settings(gateway.config.price, 1.25)
        self._key = program.key(gateways, gateway)
        self._key_expected = bool(self._key)

    async def ready(self) -> None:
        program.find(self.gateway)

    def holds(self, request: Request) -> bool:
        return self._conversation is not None and self._conversation.leads_to(request)

    async def reply(self, request: Request, log: Log) -> Replied:
        attempt = 1
        while True:
            if request.budget:
                request.budget()
            try:
                return await (self._aside(request, log) if request.aside else self._turn(request, log))
            except BrokenOff as error:  # The program retries every other passing fault by itself.
                if attempt == _ATTEMPTS:
                    raise
                attempt += 1
                log.record(Notice(f"{cause_of(error)} Attempt {attempt} of {_ATTEMPTS}."))

    async def _aside(self, request: Request, log: Log) -> Replied:
        with contextlib.closing(self._start(request)) as conversation:
            return await self._exchange(conversation, request, log, fresh=True)

    async def _turn(self, request: Request, log: Log) -> Replied:
        try:
            if self._conversation and self.holds(request):
                with contextlib.suppress(OutOfStep):
                    return await self._exchange(self._conversation, request, log, fresh=False)
            self.close()
            if request.tokens > self.window:
                raise ModelError(f"The conversation is too long to hand to {self.name}.", "overflow")
            self._conversation = self._start(request)
            return await self._exchange(self._conversation, request, log, fresh=True)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._conversation:
            self._conversation.close()
            self._conversation = None

    def _start(self, request: Request) -> Conversation:
        launch = program.launch(self._gateways, self.gateway, self.model, request.effort, bool(request.tools))
        return Conversation(launch, request, self.gateway.config.stall_seconds or _PATIENCE_SECONDS)

    async def _exchange(self, conversation: Conversation, request: Request, log: Log, fresh: bool) -> Replied:
        show = (lambda _: None) if request.aside else log.stream
        listener = Listener(self.gateway.name, show, lambda text: log.record(Notice(text)))
        try:
            reply = await self._listen(conversation, listener, request, log, fresh)
        except asyncio.CancelledError:
            if listener.text and not request.aside:
                reply = Reply(listener.text, stop="interrupted", origin=self.name)
                log.record(Replied(self.name, reply, *self._bill(conversation, listener.usage)))
            else:
                self._record(conversation, "unfinished reply", listener.usage, log)
            raise
        except (ModelError, OutOfStep) as error:
            listener.void()
            self._record(conversation, "unfinished reply", listener.usage, log)
            if isinstance(error, ModelError) and (key := self._key):
                error.args = (str(error).replace(key, "[key]"),)
                if error.kind == "key":
                    error.args = (f"The key in {self.gateway.config.api_key_env} was not accepted. Check it.",)
            raise
        finally:
            self._record(conversation, "unfinished reply", listener.earlier, log)
            self._learn(listener)
        calls = tuple(replace(call, name=conversation.our_name(call.name)) for call in reply.calls)
        conversation.replied(reply := replace(reply, calls=calls, origin=self.name))
        bill = self._bill(conversation, listener.usage)
        self._record(conversation, "the program's own requests", listener.unseen(conversation.counted), log)
        if reply.stop != "end":  # What the program makes of such a reply is not known.
            conversation.close()
        return Replied(self.name, reply, *bill)

    async def _listen(
        self, conversation: Conversation, listener: Listener, request: Request, log: Log, fresh: bool
    ) -> Reply:
        try:
            if fresh:
                await self._open(conversation, log)
                conversation.begin(request)
            else:
                await conversation.go_on(request)
            while (reply := listener.take(await conversation.next())) is None:
                pass
        except _ODD:
            raise _not_understood() from None
        return reply

    async def _open(self, conversation: Conversation, log: Log) -> None:
        about = await conversation.open()
        if conversation.metered and not self._tariff:
            names = {one["value"]: one.get("resolvedModel") for one in about.get("models", ())}
            model = names.get(self.model) or self.model
            self._tariff, _ = await in_thread(lambda: prices.look_up(self.gateway.kind.prices, "", model))
        if conversation.metered and not self._key_expected:
            self._key_expected = True
            log.record(
                Notice("The claude program is not signed in to a plan, so its use is billed by the token.", True)
            )

    def _bill(self, conversation: Conversation, usage: Usage) -> tuple[Usage | None, float | None, Billing]:
        conversation.counted += usage
        counted = None if usage == Usage() else usage
        if not conversation.metered:
            return counted, 0.0, "plan"
        return counted, self._tariff.cost(counted) if self._tariff and counted else None, "metered"

    def _record(self, conversation: Conversation, purpose: str, usage: Usage, log: Log) -> None:
        if usage != Usage():
            log.record(Spent(self.name, purpose, *self._bill(conversation, usage)))

    def _learn(self, listener: Listener) -> None:
        if isinstance(window := dig(listener.totals, listener.model, "contextWindow"), int) and window > 0:
            self.window = self.gateway.config.context_window or window
        if isinstance(used := listener.limit.get("utilization"), int | float):
            parts = {"limit": "100%", "remaining": f"{max(0, 1 - used):.0%}", "reset": reset_time(listener.limit)}
            name = str(listener.limit.get("rateLimitType", "plan")).replace("_", " ")
            limits.keep(self._gateways.home, self.gateway, {name: {part: text for part, text in parts.items() if text}})


async def models(gateways: Gateways, gateway: Gateway) -> dict[str, Facts]:
    """Asks the program, which asks no model."""
    launch = program.launch(gateways, gateway, gateway.kind.default_model)
    with contextlib.closing(Conversation(launch, Request("-", (), ()), _STARTING_SECONDS)) as conversation:
        try:
            about = await conversation.open()
            if not conversation.metered and dig(about, "account", "tokenSource") == "none":
                raise ModelError("The claude program is not signed in. Run `claude auth login`.", "key")
            billing: Billing = "metered" if conversation.metered else "plan"
            return {str(one["value"]): Facts(billing=billing) for one in about["models"]}
        except _ODD:
            raise _not_understood() from None


def _not_understood() -> ModelError:
    return ModelError("The claude program sent something that Talos does not understand. Update both.", "final")
