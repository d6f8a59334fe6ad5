#!/bin/sh
# Installs Talos from $1 beside this script. The task's PATH, home folder and Python stay as they are.
set -eu
cd "$(dirname "$0")"

PATH=$PWD/uv:$PATH
if ! command -v uv >/dev/null; then
    curl --fail --silent --show-error --location https://astral.sh/uv/0.12.21/install.sh --output get-uv.sh
    UV_UNMANAGED_INSTALL=$PWD/uv sh get-uv.sh
fi

# A Python of its own, since a task may replace or break the image's.
export UV_NO_CONFIG=1 UV_PYTHON_INSTALL_DIR="$PWD/python" UV_CACHE_DIR="${UV_CACHE_DIR:-$PWD/cache}"
uv venv --python-preference only-managed --python "${TALOS_PYTHON:-3.13}" venv
uv pip install --python venv/bin/python --constraint constraints.txt "$1"
