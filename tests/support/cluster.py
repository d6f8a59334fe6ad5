"""A stand-in for the Kubernetes API, for tests of the server that need no container. The test plays the runner."""

import json
from urllib.parse import urlsplit

from support.chat import Chat
from support.cloud import free_port
from support.server import Exchange, Server
from support.user import eventually

_BASE = "/api/v1/namespaces/talos-workloads/"


class _WithDelete(Exchange):
    do_DELETE = Exchange.do_GET


class Cluster(Server):
    """A pod runs at once, at this machine's address."""

    pod_address = "127.0.0.1"

    def __init__(self, cloud, more="", top="", model=None):
        self.cloud, self.held = cloud, {"pods": {}, "persistentvolumeclaims": {}}
        super().__init__()
        self.RequestHandlerClass = _WithDelete
        config = {"clusters": [{"name": "k", "cluster": {"server": self.url}}], "current-context": "k"}
        config["users"] = [{"name": "k", "user": {"token": "made-up"}}]
        config["contexts"] = [{"name": "k", "context": {"cluster": "k", "user": "k"}}]
        cloud.env["KUBECONFIG"] = str(cloud.user.put(cloud.data / "kubeconfig", json.dumps(config)))
        cloud.user.keep(self)
        for last in (False, False, False, True):  # Another test may take one of the ports first.
            self.inner, self.apps = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
            ports = f"inner_port = {urlsplit(self.inner).port}\napps_port = {urlsplit(self.apps).port}"
            hosting = (
                f'[cloud]\nengine = "kubernetes"\ninner_url = "{self.inner}"\napps_url = "https://apps.test"\n{ports}'
            )
            try:
                cloud.start(f"{hosting}\n{more}", top, fast=model or Chat("Hello."))
                break
            except AssertionError as error:
                if last or "Cannot listen" not in str(error):
                    raise

    def serve(self, exchange):
        from talos_cloud._core.clock import now, written

        kind, _, name = urlsplit(exchange.path).path.removeprefix(_BASE).partition("/")
        held = self.held[kind]
        if exchange.command == "GET":
            return exchange.answer(200, {"metadata": {}, "items": list(held.values())})
        if exchange.command == "DELETE":
            return exchange.answer(200, held.pop(name)) if name in held else self._refuse(exchange, 404)
        made = json.loads(exchange.raw)
        if made["metadata"]["name"] in held:
            return self._refuse(exchange, 409)
        state = {"running": {"startedAt": written(now(), "%Y-%m-%dT%H:%M:%SZ")}}
        container = {"name": "workload", "image": "", "imageID": "", "ready": True, "restartCount": 0, "state": state}
        status = {"podIP": self.pod_address, "containerStatuses": [container]} if kind == "pods" else {}
        held[made["metadata"]["name"]] = made | {"status": status}
        return exchange.answer(201, made)

    def _refuse(self, exchange, code):
        exchange.answer(
            code, {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "No."}
        )

    def runner(self, workload):
        (container,) = eventually(lambda: self.held["pods"].get(workload))["spec"]["containers"]
        key = next(one["value"] for one in container["env"] if one["name"] == "TALOS_RUNNER_KEY")
        return Runner(
            self.cloud.client(base_url=f"{self.inner}/runner", headers={"authorization": f"Bearer {key}"}), key
        )


class Runner:
    def __init__(self, http, key):
        self.http, self.key, self._number = http, key, 0

    def orders(self):
        return self.http.get("/orders").raise_for_status().json()

    def report(self, log="", ready=True, stored_mb=0):
        self._number += 1
        report = {"number": self._number, "log": log, "ready": ready, "waiting": False, "stored_mb": stored_mb}
        self.http.post("/report", json=report).raise_for_status()

    def finish(self, status="done", patch=b"", **more):
        import base64

        outcome = {"status": status, "patch": base64.b64encode(patch).decode(), **more}
        self.http.post("/outcome", json=outcome).raise_for_status()
