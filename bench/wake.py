"""Measures how long a sleeping app takes to answer, on Podman. It needs what the tests marked `containers` need."""

import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.box import Box
from support.cloud import Cloud
from support.engines import Podman
from support.user import User, eventually

WAKES, TARGET_SECONDS = 10, 2


def measure(user: User, engine: Podman, cloud: Cloud) -> list[float]:
    cloud.prefix = engine.box.prefix
    cloud.start(f'[cloud]\n{engine.settings}\napps_url = "https://apps.test"\nidle_seconds = 3', port=8700)
    cloud.add().uses(user)
    user.put("index.html", "Awake.")
    host = user.talos("cloud", "app", "python3 -m http.server $PORT").out.split("/")[2]
    visitor, samples = cloud.client(headers={"host": host}), []
    for _ in range(WAKES + 1):
        began = time.perf_counter()
        if (answer := visitor.get("http://127.0.0.1:8703/").text) != "Awake.":
            sys.exit(f"The app answered: {answer}")
        samples.append(time.perf_counter() - began)
        eventually(lambda: time.sleep(0.5) or cloud.sql("SELECT phase FROM workloads") == [("down",)], 60)
    return samples[1:]  # The first start also makes the disk.


def main() -> int:
    with contextlib.ExitStack() as stack:
        box = stack.enter_context(contextlib.closing(Box()))
        stack.enter_context(box.network())
        user = stack.enter_context(contextlib.closing(User(Path(tempfile.mkdtemp(dir=box.folder)))))
        samples = measure(user, Podman(box), stack.enter_context(contextlib.closing(Cloud(user, ""))))
    median = statistics.median(samples)
    print(f"Waking takes {median:.2f} s at the median, and {max(samples):.2f} s at most. The target is under 2 s.")
    return int(median >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
