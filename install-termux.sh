#!/data/data/com.termux/files/usr/bin/sh
# shellcheck shell=sh
# Installs or updates Talos under Termux, on Android. See docs/termux.md.
set -eu

usage="Usage: sh install-termux.sh [FOLDER | FILE.whl | GIT-URL]. Without one, it installs the clone that holds it."
mark="# Made by Talos's install-termux.sh."

fail() {
    printf 'install-termux.sh: %s\n' "$1" >&2
    exit "${2:-1}"
}

is_talos() {
    grep -qs '^name = "talos-agent"' "$1/pyproject.toml"
}

# An add-on is there if Android lists it, or its folder exists.
has_addon() {
    [ -d "$2" ] || timeout 10 pm list packages "$1" </dev/null 2>&1 | grep -qxF "package:$1"
}

# A file that the user wrote, or took the mark out of, stays as it is.
write_script() {
    if [ -e "$1" ] && ! grep -qxF "$mark" "$1"; then
        printf 'Left your own %s as it is.\n' "$1"
        return
    fi
    (umask 077 && mkdir -p "$(dirname "$1")")
    printf '#!%s/bin/sh\n%s\ncd && exec "%s/bin/talos" %s\n' "$PREFIX" "$mark" "$PREFIX" "$2" >"$1"
    chmod 700 "$1"
    printf 'Wrote %s.\n' "$1"
}

[ $# -le 1 ] || fail "$usage" 2
source=${1:-$(dirname "$0")}
case $source in
-h | --help) echo "$usage" && exit ;;
-*) fail "$usage" 2 ;;
*://* | git@*:*) kind=git ;;
*.whl)
    kind=wheel
    case ${source##*/} in talos_agent-*) ;; *) fail "$source is not a wheel of Talos. $usage" 2 ;; esac
    [ -f "$source" ] || fail "There is no file $source. $usage" 2
    source=$(realpath "$source")
    ;;
*)
    kind=folder
    is_talos "$source" || fail "$source is not a clone of Talos. $usage" 2
    source=$(realpath "$source") # So that pip cannot take it for a name to look up.
    ;;
esac

if [ -z "${PREFIX:-}" ] || ! command -v pkg >/dev/null || [ "$(uname -o)" != Android ]; then
    fail "This is for Termux, on Android. On a computer, follow the README." 2
fi
place=$PREFIX/opt/talos
python=$place/venv/bin/python
program=$PREFIX/bin/talos
if [ -e "$program" ] && [ "$(readlink "$program")" != "$place/venv/bin/talos" ]; then
    fail "$program is another install. Remove it, and run this again."
fi

pkg install -y python python-pip python-lxml python-pillow clang make pkg-config git ripgrep android-tools termux-api ||
    fail "Termux's packages were not installed. Run 'pkg upgrade' (or 'termux-change-repo'), then this again."
# An older Python calls itself Linux, and pip would then fetch what needs Rust.
[ "$(python -c 'import sys; print(sys.platform)')" = android ] ||
    fail "Talos needs Termux's Python 3.13 or newer. Run 'pkg upgrade', then this again."

mkdir -p "$place"
if [ "$kind" = git ]; then
    rm -rf "$place/source.new"
    git clone --quiet --depth 1 -- "${source#git+}" "$place/source.new" ||
        fail "The repository was not cloned. Check its address, and run this again."
    is_talos "$place/source.new" || fail "That repository is not Talos. Check its address." 2
    rm -rf "$place/source"
    mv "$place/source.new" "$place/source"
    source=$place/source
fi

# It sees Termux's own pip, lxml and Pillow. The last two are not pinned, or pip would compile them afresh.
python -m venv --system-site-packages --without-pip "$place/venv"
grep -sEv '^(lxml|pillow)==' "$source/constraints.txt" >"$place/constraints.txt" || true
echo "Installing Talos. The first time, a few libraries are compiled, which takes minutes."
again="Talos was not installed. Mend what pip reports above, and run this again."
"$python" -m pip install --constraint "$place/constraints.txt" "$source" || fail "$again"
if [ "$kind" = wheel ]; then # pip passes over a wheel whose version it has.
    "$python" -m pip install --force-reinstall --no-deps "$source" || fail "$again"
fi
"$python" -c 'import aiohttp, lxml.etree, msgspec, PIL.Image, quickjs, tree_sitter, tree_sitter_bash' ||
    fail "A library does not load. Run 'pkg upgrade', delete $place, and run this again."
ln -sf "$place/venv/bin/talos" "$program"
"$program" --version

if has_addon com.termux.widget "$HOME/.shortcuts"; then
    write_script "$HOME/.shortcuts/tasks/Talos" "gui --keep"
fi
if has_addon com.termux.boot "$HOME/.termux/boot"; then
    write_script "$HOME/.termux/boot/talos" "gui --keep --no-open"
fi

cat <<'END'

Talos is installed. Next:
  talos setup         choose a model
  talos phone pair    connect to this phone's wireless debugging
  talos gui --keep    open the window, which you can add to the home screen
For notifications, install the Termux:API app from where you got Termux.
END
