"""Process 1 only collects orphans and passes SIGTERM on. Its child does the work."""

import ctypes
import os
import signal
import sys

_SET_DUMPABLE = 4


def main() -> int:
    if os.getpid() != 1:
        sys.exit("This runs only as the first process of a workload's container.")
    # The workload has the same user, and could otherwise read the key from this process.
    if ctypes.CDLL(None).prctl(_SET_DUMPABLE, 0, 0, 0, 0):
        sys.exit("The runner cannot hide its memory from the workload.")
    if (child := os.fork()) == 0:
        import asyncio

        from talos_cloud._runner.running import run

        return asyncio.run(run(os.environ.pop("TALOS_SERVER"), os.environ.pop("TALOS_RUNNER_KEY")))
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    while (ended := os.wait())[0] != child:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


sys.exit(main())
