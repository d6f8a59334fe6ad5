"""Kubernetes: a bare pod for each start, and a claim for each disk. deploy/kubernetes has the network's rules."""

import contextlib
import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import httpx2
from lightkube import ApiError, AsyncClient, ConfigError, KubeConfig
from lightkube.resources.core_v1 import PersistentVolumeClaim, Pod

from talos._base.addresses import is_loopback
from talos._base.words import shorten
from talos_cloud._core.config import Hosting
from talos_cloud._core.orders import COMMAND, DISK, GRACE_SECONDS
from talos_cloud._engines.seam import LABEL, TMP_MB, Container, EngineError, Launch


class Kubernetes:
    def __init__(self, wish: Hosting, server: str) -> None:
        self._wish, self._labels = wish, {LABEL: server}
        self.inner_host = "127.0.0.1" if is_loopback(wish.inner_url) else "0.0.0.0"
        self._known: AsyncClient | None = None

    @contextlib.contextmanager
    def _api(self, *harmless: int) -> Iterator[AsyncClient]:
        try:
            self._known = self._known or self._connect()
            yield self._known
        except ApiError as error:
            if error.status.code == 401:  # A service account's token is replaced every hour.
                self._known = None
            if error.status.code not in harmless:
                raise EngineError(f"Kubernetes answered {error.status.code}: {shorten(str(error), 500)}") from None
        except (ConfigError, httpx2.HTTPError, OSError) as error:
            raise EngineError(
                f"Kubernetes cannot be reached ({shorten(str(error)) or type(error).__name__})."
            ) from None

    def _connect(self) -> AsyncClient:
        """Only with what the operator gave this server, and never with someone's own ~/.kube/config."""
        named = os.environ.get("KUBECONFIG")
        config = KubeConfig.from_file(named) if named else KubeConfig.from_service_account()
        return AsyncClient(config, self._wish.namespace, httpx2.Timeout(30))

    async def prepare(self) -> None:
        await self.containers()

    async def containers(self) -> list[Container]:
        with self._api() as api:
            pods = [pod.to_dict() async for pod in api.list(Pod, labels=dict(self._labels), chunk_size=500)]
        return list(map(_container, pods))

    async def start(self, launch: Launch) -> None:
        wish = self._wish
        claim: dict[str, Any] = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": f"{wish.disk_mb}Mi"}},
        } | ({"storageClassName": wish.storage_class} if wish.storage_class else {})
        metadata = {"name": launch.workload, "labels": self._labels}
        with self._api(409) as api:
            await api.create(_resource(PersistentVolumeClaim, metadata, claim))
        metadata |= {"labels": self._labels | {"talos.run": str(launch.run)}}
        with self._api() as api:
            await api.create(_resource(Pod, metadata, self._pod(launch)))

    def _pod(self, launch: Launch) -> dict[str, Any]:
        wish, memory = self._wish, f"{launch.memory_mb}Mi"
        variables = {"TALOS_SERVER": wish.inner_url, "TALOS_RUNNER_KEY": launch.key}
        container = {
            "name": "workload",
            "image": wish.image,
            "imagePullPolicy": "IfNotPresent",
            "command": list(COMMAND),
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            "resources": {
                "requests": {"memory": memory, "cpu": f"{max(1, int(wish.cpus * 100))}m"},
                "limits": {"memory": memory, "cpu": f"{int(wish.cpus * 1000)}m", "ephemeral-storage": "100Mi"},
            },
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [{"name": "disk", "mountPath": DISK}, {"name": "tmp", "mountPath": "/tmp"}],
        }
        user = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), launch.user)
        confined = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        return {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": user | confined | {"fsGroupChangePolicy": "OnRootMismatch"},
            "containers": [container],
            "volumes": [
                {"name": "disk", "persistentVolumeClaim": {"claimName": launch.workload}},
                {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": f"{TMP_MB}Mi"}},
            ],
        } | ({"runtimeClassName": wish.runtime} if wish.runtime else {})

    async def remove(self, workload: str) -> None:
        with self._api(404) as api:
            await api.delete(Pod, workload)

    async def erase(self, workload: str) -> None:
        with self._api(404) as api:
            await api.delete(PersistentVolumeClaim, workload)


def _resource(kind: Any, metadata: dict[str, Any], spec: dict[str, Any]) -> Any:
    return kind.from_dict({"metadata": metadata, "spec": spec})


def _container(pod: dict[str, Any]) -> Container:
    status = pod.get("status") or {}
    state = (status.get("containerStatuses") or [{}])[0].get("state") or {}
    over = state.get("terminated") or {}
    started = _moment((state.get("running") or over).get("startedAt"))
    ended = _moment(over.get("finishedAt")) or 0 if over or status.get("phase") == "Failed" else None
    name, run = pod["metadata"]["name"], int(pod["metadata"]["labels"]["talos.run"])
    hog, leaving = over.get("reason") == "OOMKilled", "deletionTimestamp" in pod["metadata"]
    return Container(name, run, started, ended, over.get("exitCode", 1), hog, status.get("podIP"), leaving)


def _moment(value: str | datetime | None) -> int | None:
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    return int(moment.timestamp()) if moment and moment.year > 2000 else None
