#!/bin/sh
# Installs Talos for one user, on Linux or macOS. It needs no administrator and no Python. See docs/install.md.
set -eu

usage="Usage: sh install.sh [FOLDER | FILE.whl | GIT-URL[@REF]] [--extras NAME,...] [--python VERSION] [--no-setup]"
help="$usage

Without a source, it installs the clone that holds it.
  --extras    any of window, wallet, chat, voice and cloud, or all. Those installed before are kept
  --python    a version or a path. By default a Python 3.11 to 3.13 that is here, else uv fetches one
  --no-setup  do not run 'talos setup' afterwards"

fail() {
    printf 'install.sh: %s\n' "$1" >&2
    exit "${2:-1}"
}

absolute() {
    case $1 in /*) printf '%s\n' "$1" ;; *) printf '%s\n' "$PWD/$1" ;; esac
}

read_arguments() {
    source='' extras='' python='' setup=--setup
    while [ $# != 0 ]; do
        case $1 in
        -h | --help) echo "$help" && exit ;;
        --extras=* | --python=*) word=$1 && shift && set -- "${word%%=*}" "${word#*=}" "$@" && continue ;;
        --extras | --python)
            [ -n "${2:-}" ] || fail "$1 needs a value. $usage" 2
            if [ "$1" = --extras ]; then extras=$extras,$2; else python=$2; fi
            shift
            ;;
        --no-setup) setup='' ;;
        -* | '') fail "There is no option '$1'. $usage" 2 ;;
        *) if [ -z "$source" ]; then source=$1; else fail "Give one source. $usage" 2; fi ;;
        esac
        shift
    done
    case $python in */*) python=$(absolute "$python") ;; esac
    if [ -z "$source" ]; then
        [ -f "$0" ] || fail "Say where Talos is to come from. $usage" 2 # This script came through a pipe.
        source=$(dirname -- "$0")
    fi
}

# It ends as a path or an address, so uv cannot take it for a name. The package named talos is someone else's.
settle_source() {
    case $source in
    http://*.whl | https://*.whl) ;;
    *://*) source=git+${source#git+} ;;
    git@*:*) source=git+ssh://${source%%:*}/${source#*:} ;;
    *.whl)
        [ -f "$source" ] || fail "There is no file $source. $usage" 2
        source=$(absolute "$source")
        ;;
    *)
        grep -qs '^name = "talos-agent"' "$(absolute "$source")/pyproject.toml" ||
            fail "$source is not a clone of Talos. $usage" 2
        source=$(cd "$(absolute "$source")" && pwd -P)
        ;;
    esac
    case ${source##*/} in talos_agent-*) ;; *.whl) fail "$source is not a wheel of Talos. $usage" 2 ;; esac
    case $source in
    git+*) command -v git >/dev/null || fail "A git URL needs git. Install it, or give a wheel or a folder." 2 ;;
    esac
    case $source in *://*) wanted="talos-agent @ $source" ;; *) wanted=$source ;; esac
}

find_uv() {
    uv=$place/uv/uv
    if [ ! -x "$uv" ] && command -v uv >/dev/null; then
        uv=$(absolute "$(command -v uv)")
        return
    fi
    # What our own uv fetches lies beside it, and goes with `talos uninstall`.
    export UV_PYTHON_INSTALL_DIR="${UV_PYTHON_INSTALL_DIR:-$place/uv/python}"
    export UV_CACHE_DIR="${UV_CACHE_DIR:-$place/uv/cache}"
    [ ! -x "$uv" ] || return 0
    installer=${TALOS_UV_INSTALLER:-https://astral.sh/uv/install.sh}
    echo "Fetching uv, which installs Python and the libraries, with $installer" >&2
    if command -v curl >/dev/null; then
        script=$(curl -fsSL "$installer") || script=false
    elif command -v wget >/dev/null; then
        script=$(wget -qO- "$installer") || script=false
    else
        fail "Fetching uv needs curl or wget. Install one of the three, and run this again."
    fi
    if ! printf '%s\n' "$script" | UV_UNMANAGED_INSTALL=$place/uv sh >/dev/null || [ ! -x "$uv" ]; then
        fail "uv was not fetched. Check your connection, or put uv on your PATH, and run this again."
    fi
}

finish() {
    "$copy/bin/python" -I -m talos._cli.installing.finish \
        --uv="$uv" --source="$source" --extras="$extras" --python="$python" ${setup:+"$setup"}
}

main() {
    read_arguments "$@"
    case $(uname -s):$(uname -o 2>/dev/null || true) in
    *:Android) fail "On Android, use install-termux.sh." 2 ;;
    MINGW* | MSYS* | CYGWIN*) fail "On Windows, use install.ps1." 2 ;;
    esac
    settle_source
    case ${HOME:-} in /*) ;; *) fail "HOME names no folder. Set it, and run this again." 2 ;; esac
    case ${XDG_DATA_HOME:-} in /*) place=$XDG_DATA_HOME/talos-agent ;; *) place=$HOME/.local/share/talos-agent ;; esac
    if ! mkdir -p "$place/copies" || [ ! -w "$place/copies" ]; then
        fail "$place cannot be written. Mend that, or set XDG_DATA_HOME to another folder."
    fi
    find_uv

    # Each install is a new copy, which counts only once it has its record. Until then the earlier one stays in use.
    copy=$(mktemp -d "$place/copies/XXXXXXXX")
    trap '[ -e "$copy/install.json" ] || rm -rf "$copy"' EXIT
    trap 'exit 130' INT TERM HUP
    echo "Installing Talos." >&2
    "$uv" --directory "$place" venv --quiet --no-project --python "${python:->=3.11,<3.14}" "$copy" </dev/null ||
        fail "uv has no Python for Talos. Mend what it reports above, or name one with --python."
    "$uv" --directory "$place" pip install --quiet --python "$copy" --no-deps --compile-bytecode \
        --refresh-package talos-agent "$wanted" </dev/null ||
        fail "Talos was not installed. Mend what uv reports above, and run this again."

    # Where stdin is this script, setup asks at the terminal itself.
    if [ ! -f "$0" ] && [ -t 1 ] && (: </dev/tty) 2>/dev/null; then finish </dev/tty; else finish; fi
}

main "$@" # Last, so that a download that was cut short does nothing.
