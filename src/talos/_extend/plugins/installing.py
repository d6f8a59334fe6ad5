"""Puts a plugin into the data folder. It is staged and scanned first, and one rename makes it count."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from talos._base.errors import TalosError, UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._base.words import shorten, size, some, suggestion
from talos._extend.plugins.manifest import Manifest, read_manifest
from talos._extend.plugins.marketplace import picked
from talos._extend.plugins.scan import Scan, scan
from talos._extend.sources import copy_tree, fetched
from talos._gateways.from_plugins import clash
from talos._home.folder import Home
from talos._home.plugin_files import files_in
from talos._home.plugins import NAME, RECORD, Installed, installed, is_intact, names, read_record
from talos._home.saved import MAX_BYTES
from talos._home.settings import Settings


class Candidate(NamedTuple):
    record: Installed
    scan: Scan
    old: Installed | None
    staging: str = ""  # Empty if the files are in place already.
    changes: str = ""  # Of what would run, in words.
    new_findings: bool = False

    @property
    def needs_consent(self) -> bool:
        return self.scan.runs and (self.old is None or self.old.consent != self.scan.consent)


def find(home: Home, name: str) -> Installed:
    if record := read_record(home, _known(home, name)):
        return record
    raise UsageError(f"{home.file('plugins', name)} was not installed by Talos. Move it elsewhere, then install it.")


def _known(home: Home, name: str) -> str:
    if name not in (known := names(home)):
        hint = suggestion(name, known) or (f" You have: {some(known)}." if known else " None is installed.")
        raise UsageError(f"There is no plugin {shorten(name)}.{hint}")
    return name


@contextlib.contextmanager
def staged(home: Home, source: str, ref: str | None, pick: str | None, old: Installed | None) -> Iterator[Candidate]:
    """`old` is the one to update. A checkout on this computer counts as a git repository."""
    git = bool(old.commit) if old else os.path.exists(os.path.join(os.path.expanduser(source), ".git"))
    with (
        fetched(source, ref, git_only=git) as got,
        tempfile.TemporaryDirectory(prefix=".staging-", dir=home.make("plugins")) as scratch,
    ):
        root, pick, entry = picked(got.folder, pick)
        staging, files = os.path.join(scratch, "plugin"), os.urandom(6).hex()
        dropped = [*got.left_out, *copy_tree(root, folder := os.path.join(staging, files))]
        files_in(folder)  # Deletes the bytecode.
        manifest = read_manifest(folder, entry, os.path.basename(root))
        if dropped:
            remark = f"Links that lead outside, submodules and devices: {some(dropped)}."
            manifest = manifest._replace(left_out=(*manifest.left_out, remark))
        record = Installed(
            name=manifest.name, source=got.origin, ref=got.ref, pick=pick, entry=entry, commit=got.commit,
            files=files, content="", consent="",
        )  # fmt: skip
        yield _candidate(home, record, manifest, folder, old or _replaced(home, record), staging)


def _replaced(home: Home, new: Installed) -> Installed | None:
    """A yes to one source is no yes to another that uses the same name."""
    old = find(home, new.name) if new.name in names(home) else None
    if old and (old.source, old.pick) != (new.source, new.pick):
        raise UsageError(f"You have a plugin {old.name} from {old.source}. First run: talos plugins remove {old.name}")
    return old


def as_it_is(home: Home, record: Installed) -> Candidate:
    """With the files that are on the disk now."""
    if not os.path.isdir(folder := record.folder(home)):
        raise TalosError(f"The files of {record.name} are gone. Run: talos plugins update {record.name}")
    if is_intact(home, record):
        return Candidate(record, scan(folder, record.name, record.parts), record)
    return _candidate(home, record, read_manifest(folder, record.entry, record.name), folder, record, "")


def _candidate(
    home: Home, record: Installed, manifest: Manifest, folder: str, old: Installed | None, staging: str
) -> Candidate:
    if old and old.name != manifest.name:
        raise UsageError(f"The plugin {old.name} now calls itself {manifest.name}. Remove it, and install it anew.")
    others = [one for one in installed(home)[0] if one.name != manifest.name]
    for name, gateway in manifest.parts.gateways.items():
        if why := clash(name, gateway, Settings.load(home).values.gateways, others):
            raise UsageError(f"The plugin's provider {name} is refused: {why}. Change or remove that one first.")
    found = scan(folder, manifest.name, manifest.parts)
    record = replace(record, **manifest._asdict(), content=found.content, consent=found.consent, on=not old or old.on)
    if not (old and is_intact(home, old)):
        return Candidate(record, found, old, staging, new_findings=bool(found.findings))
    before = scan(old.folder(home), old.name, old.parts)
    kinds = {"hooks": "hooks", "servers": "MCP servers", "tools": "tools", "gateways": "providers"}
    changes = [f"its {kinds[one]}" for one in kinds if getattr(old.parts, one) != getattr(record.parts, one)]
    changes += sorted({path for path, _ in before.covered.items() ^ found.covered.items()})
    seen = {(one.what, one.excerpt) for one in before.findings}
    fresh = any((one.what, one.excerpt) not in seen for one in found.findings)
    return Candidate(record, found, old, staging, some(changes, 30), fresh)


def is_current(home: Home, candidate: Candidate) -> bool:
    old = candidate.old
    return old is not None and replace(candidate.record, files=old.files) == old and is_intact(home, old)


def keep(home: Home, candidate: Candidate) -> None:
    record, old, staging = candidate.record, candidate.old, candidate.staging
    with locked(place := home.file("plugins", record.name)):
        if read_record(home, record.name) != old:
            raise TalosError(f"Another command has changed the plugin {record.name} meanwhile. Try again.")
        if old is None:
            os.mkdir(os.path.join(staging, "data"), 0o700)
            _write(staging, record)
            os.rename(staging, place)
            return
        if staging:
            os.rename(os.path.join(staging, record.files), record.folder(home))
        _write(place, record)
        # Sessions that are open still run the hooks and servers of the version before.
        for name in set(os.listdir(place)) - {RECORD, "data", record.files, old.files} if staging else ():
            shutil.rmtree(os.path.join(place, name), ignore_errors=True)


def switch_off(home: Home, name: str) -> None:
    with locked(place := home.file("plugins", _known(home, name))):
        _write(place, replace(find(home, name), on=False))


def remove(home: Home, name: str) -> None:
    """Also one whose record is damaged. A folder that someone put there by hand is left alone."""
    place = home.file("plugins", _known(home, name))
    if not (NAME.fullmatch(name) and os.path.lexists(os.path.join(place, RECORD))):
        raise UsageError(f"{place} was not installed by Talos. Move or delete it yourself.")
    with locked(place), tempfile.TemporaryDirectory(prefix=".removed-", dir=home.file("plugins")) as scratch:
        with contextlib.suppress(UsageError):
            read_record(home, name)  # Refuses a newer format.
        os.rename(place, os.path.join(scratch, name))


def _write(place: str, record: Installed) -> None:
    text = json.dumps(msgspec.to_builtins(record), indent=2) + "\n"
    if len(text) > MAX_BYTES:
        raise UsageError(f"The plugin {record.name} declares more than {size(MAX_BYTES)}. Tell its author.")
    write_atomically(os.path.join(place, RECORD), text.encode(), 0o600)
