"""Opens the window on Windows. Talos gets a hidden console, or each command that it runs would flash one."""

import os
import subprocess
import sys

python = os.path.join(os.path.dirname(sys.executable), "python.exe")
subprocess.Popen(
    [python, "-P", "-m", "talos", "gui"], cwd=os.path.expanduser("~"), creationflags=subprocess.CREATE_NO_WINDOW
)
