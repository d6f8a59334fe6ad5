"""Stands in for Harbor's Docker environment: bubblewrap over a scratch folder. Harbor's own Python imports this."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64")


class Namespace(BaseEnvironment):
    capabilities = EnvironmentCapabilities()

    def __init__(self, *args, shared=(), variables=None, **more):
        super().__init__(*args, **more)
        self._shared, self._variables = shared, variables or {}

    @staticmethod
    def type():
        return "namespace"

    def _validate_definition(self):
        if not (self.environment_dir / "Dockerfile").is_file():
            raise FileNotFoundError(f"{self.environment_dir} has no Dockerfile.")

    async def start(self, force_build):
        self._root = Path(tempfile.mkdtemp(prefix="root-"))
        for folder in ("/tmp", "/logs/agent", "/logs/verifier", "/logs/artifacts", os.environ["HOME"]):
            self._outside(folder).mkdir(parents=True, exist_ok=True)
        shutil.copytree(self.environment_dir, self._outside("/app"), ignore=shutil.ignore_patterns("Dockerfile"))

    async def stop(self, delete):
        """The test ends what is left running, which it knows by its HOME."""

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        """Like `docker exec`, it leaves the command running when its caller stops waiting."""
        words = ["bwrap", "--unshare-user", "--uid", "0", "--gid", "0", "--bind", self._root, "/"]
        words += [word for path in _SYSTEM for word in ("--ro-bind-try", path, path)]
        words += [word for path in self._shared for word in ("--bind", path, path)]
        words += ["--dev", "/dev", "--bind", "/proc", "/proc", "--chdir", cwd or "/app", "bash", "-c", command]
        env = {"HOME": os.environ["HOME"], **self._variables, **(self._merge_env(env) or {})}
        with open(self.trial_paths.trial_dir / "commands.txt", "a") as seen_by_the_host:
            print(command, env, file=seen_by_the_host)
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            process = subprocess.Popen(words, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            while process.poll() is None:
                # The script says when the time is up, so that no test depends on the clock.
                if (sign := self._outside("/tmp/time-is-up")).exists():
                    sign.unlink()
                    raise TimeoutError
                await asyncio.sleep(0.02)
            out.seek(0)
            err.seek(0)
            return ExecResult(stdout=out.read(), stderr=err.read(), return_code=process.returncode)

    def _outside(self, path):
        return self._root / str(path).lstrip("/")
