"""The x402 SDK's own seller and facilitator, on loopback."""

import base64
import http.client
import json
import socket
import threading

import uvicorn
from fastapi import FastAPI, Request
from x402 import x402Facilitator, x402ResourceServer
from x402.http import FacilitatorConfig, HTTPFacilitatorClient
from x402.http.middleware.fastapi import payment_middleware
from x402.schemas import PaymentPayload, PaymentRequirements
from x402.schemas.v1 import PaymentPayloadV1, PaymentRequirementsV1

from support.server import Server
from support.user import eventually
from talos._wallet.known import KNOWN

GOODS = "the paid words"


class Market(Server):
    """Sells `url/NAME` by x402 v2, and `url/v1/NAME` by v1, for each NAME in `prices`, such as {"report": "$0.01"}.

    `register(facilitator, seller)` gives both their schemes for `network`, with a node on loopback.
    The SDK has no seller for v1, so there the same offer is put in v1's terms, for the SDK's v1 facilitator.
    `fault` is what befalls a paid request: "lose reply" once it is settled, or "lose request" before.
    """

    def __init__(self, register, network, pay_to, prices):
        self.fault, self.payments, self._running = None, [], []
        facilitator = x402Facilitator()
        self._facilitator = self._start(_facilitator_app(facilitator))
        seller = x402ResourceServer(HTTPFacilitatorClient(FacilitatorConfig(f"http://127.0.0.1:{self._facilitator}")))
        register(facilitator, seller)
        terms = {"scheme": "exact", "network": network, "payTo": pay_to}
        routes = {f"GET /{name}": {"accepts": {**terms, "price": price}} for name, price in prices.items()}
        shop = FastAPI()
        shop.middleware("http")(payment_middleware(routes, seller))
        shop.get("/{name}")(lambda name: {name: GOODS})
        self._shop = self._start(shop)
        super().__init__()

    def serve(self, exchange):
        payment = exchange.headers.get("payment-signature") or exchange.headers.get("x-payment")
        if payment:
            self.payments.append(json.loads(base64.b64decode(payment)))
        fault = payment and self.fault
        if fault != "lose request":
            sell = self._sell_v1 if exchange.path.startswith("/v1/") else self._sell_v2
            answer = sell(exchange)
        if fault:
            exchange.close_connection = True
        else:
            exchange.answer(*answer)

    def _sell_v2(self, exchange):
        return _ask(self._shop, exchange.path, dict(exchange.headers))

    def _sell_v1(self, exchange):
        *_, headers = _ask(self._shop, exchange.path.removeprefix("/v1"), {})
        offer = json.loads(base64.b64decode(headers["payment-required"]))["accepts"][0]
        offer["network"] = next(chain.aliases[0] for chain in KNOWN if chain.id == offer["network"])
        offer |= {"maxAmountRequired": offer.pop("amount"), "resource": self.url + exchange.path}
        error = "X-PAYMENT header is required"
        if payment := exchange.headers.get("x-payment"):
            asked = {"paymentPayload": json.loads(base64.b64decode(payment)), "paymentRequirements": offer}
            _, receipt, _ = _ask(self._facilitator, "/settle", {}, json.dumps(asked))
            if not (error := json.loads(receipt).get("errorReason")):
                return 200, {"data": GOODS}, {"x-payment-response": base64.b64encode(receipt).decode()}
        return 402, {"x402Version": 1, "error": error, "accepts": [offer]}

    def _start(self, app):
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        self._running.append((server, thread))
        eventually(lambda: server.started)
        return listener.getsockname()[1]

    def close(self):
        super().close()
        for server, _ in self._running:
            server.should_exit = True
        for _, thread in self._running:
            thread.join(20)


def _facilitator_app(facilitator):
    app = FastAPI()
    app.get("/supported")(lambda: _plain(facilitator.get_supported()))

    @app.post("/{step}")
    async def act(step: str, request: Request):
        asked = await request.json()
        old = asked["paymentPayload"]["x402Version"] == 1
        payload = (PaymentPayloadV1 if old else PaymentPayload).model_validate(asked["paymentPayload"])
        terms = (PaymentRequirementsV1 if old else PaymentRequirements).model_validate(asked["paymentRequirements"])
        return _plain(await (facilitator.settle if step == "settle" else facilitator.verify)(payload, terms))

    return app


def _plain(model):
    return model.model_dump(by_alias=True, exclude_none=True)


def _ask(port, path, headers, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read(), {name.lower(): value for name, value in response.getheaders()}
    finally:
        connection.close()
