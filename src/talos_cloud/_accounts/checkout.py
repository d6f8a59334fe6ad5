"""Stripe: sends a person to Checkout, and checks that a webhook is Stripe's."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from talos._base.threads import in_thread
from talos_cloud._accounts import top_ups
from talos_cloud._accounts.keys import Caller
from talos_cloud._accounts.plans import Choice
from talos_cloud._core.config import Config, Stripe
from talos_cloud._core.database import Database, fact, set_fact
from talos_cloud._core.log import log
from talos_cloud._core.money import CENT, millionths, shown
from talos_cloud._core.refusal import Refused


class _Data(Struct):
    object: msgspec.Raw


class _Event(Struct):
    type: str
    data: _Data


class Checkout:
    def __init__(self, config: Config, settings: Stripe, database: Database) -> None:
        import stripe

        stripe.enable_telemetry = False
        key = config.secret(settings.api_key_env, "stripe", "api_key_env")
        self._webhook_secret = config.secret(settings.webhook_secret_env, "stripe", "webhook_secret_env")
        addresses: Any = {"api": settings.api_url.rstrip("/")} if settings.api_url else {}
        self._stripe = stripe.StripeClient(key, base_addresses=addresses, max_network_retries=2).v1
        self._product = f"stripe product {hashlib.sha256(key.encode()).hexdigest()[:12]}"  # Test keys have their own.
        self._database, self._plans = database, config.values.plans
        self.least, self.most = millionths(settings.least), millionths(settings.most)

    async def begin(self, caller: Caller, amount: int, back_to: str, choice: Choice | None = None) -> str:
        """The address at which to pay. With a `choice`, that plan is bought when the credit arrives."""
        import stripe

        if caller.payer != caller.account:
            raise Refused(403, "Your team's owner tops its credit up.")
        if choice:
            amount = max(self.least, amount)
            amount += -amount % CENT
        if amount % CENT or not self.least <= amount <= self.most:
            raise Refused(400, f"A top-up is from {shown(self.least)} to {shown(self.most)}, in whole cents.")
        try:
            product = await self._product_id()
            session, address = await in_thread(lambda: self._session(product, caller, amount, back_to))
        except stripe.StripeError as error:
            log("stripe failed", "error", error=type(error).__name__, status=error.http_status, code=error.code)
            raise Refused(502, "Stripe did not start the payment. Nothing was charged. Try again later.") from None
        await self._database.write(top_ups.expect, session, caller.account, amount, choice)
        return address

    async def _product_id(self) -> str:
        if known := await self._database.read(fact, self._product):
            return known
        made = await in_thread(lambda: self._stripe.products.create({"name": "Talos credit"}))
        return await self._database.write(set_fact, self._product, made.id, replace=False)

    def _session(self, product: str, caller: Caller, amount: int, back_to: str) -> tuple[str, str]:
        price = self._stripe.prices.create({"product": product, "currency": "usd", "unit_amount": amount // CENT})
        session = self._stripe.checkout.sessions.create({
            "mode": "payment", "line_items": [{"price": price.id, "quantity": 1}],
            "adaptive_pricing": {"enabled": False},  # Refunds and disputes must come in dollars too.
            "client_reference_id": caller.account, "customer_email": caller.email,
            "success_url": f"{back_to}/?paid", "cancel_url": f"{back_to}/",
        })  # fmt: skip
        return session.id, session.url or ""

    async def hear(self, body: bytes, signature: str) -> None:
        import stripe

        try:
            stripe.WebhookSignature.verify_header(body.decode(), signature, self._webhook_secret, tolerance=300)
            event = msgspec.json.decode(body, type=_Event)
            if not top_ups.concerns_credit(event.type):
                return
            subject = msgspec.json.decode(event.data.object, type=top_ups.Subject)
        except (stripe.SignatureVerificationError, ValueError, TypeError):
            raise Refused(
                400, "That is not an event that Stripe has just signed. Check the webhook's secret."
            ) from None
        await self._database.write(top_ups.hear, self._plans, event.type, subject)
