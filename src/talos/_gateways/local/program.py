"""Where llama-server is, and the environment that it gets."""

import os
import shutil

from talos._home.folder import Home

FOLDER = ("local", "llama.cpp")
# What finds libraries and picks a GPU. No key passes, nor LLAMA_ARG_*, which could switch on the server's own tools.
_KEPT = """HOME PATH TMPDIR LD_LIBRARY_PATH DYLD_LIBRARY_PATH CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES
ROCR_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION GGML_VK_VISIBLE_DEVICES VK_DRIVER_FILES VK_ICD_FILENAMES""".split()


def find(home: Home) -> str | None:
    # A relative entry of PATH would let the project in the current folder supply the program.
    folders = [*filter(os.path.isabs, os.get_exec_path()), home.file(*FOLDER)]
    return next(filter(None, (shutil.which(os.path.join(folder, "llama-server")) for folder in folders)), None)


def environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _KEPT if name in os.environ}
