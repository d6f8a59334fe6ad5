import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.server import use
from support.terminal import Terminal

from talos._base.errors import UsageError
from talos._home.folder import Home
from talos._wallet.phrase import read_phrase
from talos._wallet.vault import VARIABLE, Locked, Vault

# BIP-39's public test vectors.
PHRASE = "abandon " * 11 + "about"
VARIED = "ozone drill grab fiber curtain grace pudding thank cruise elder eight picnic"
LONG = "abandon " * 23 + "art"
ADDRESSES = {
    "evm": "0x9858EfFD232B4033E47d90003D41EC34EcaEda94",
    "solana": "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk",
}
WORDS = VARIED.split()
SAMPLE = Path(__file__).parent / "formats" / "wallet-1" / "wallet.json"
KEYCHAIN = """\
import os, pathlib
import keyring.backend


class Chain(keyring.backend.KeyringBackend):
    priority = 5
    folder = pathlib.Path.home() / "chain"

    def get_password(self, service, name):
        return None if os.environ.get("FORGETS") else (self.folder / f"{service} {name}").read_text()

    def set_password(self, service, name, secret):
        (self.folder / f"{service} {name}").write_text(secret)

    def delete_password(self, service, name):
        (self.folder / f"{service} {name}").unlink()
"""


@pytest.fixture
def vault(user, monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.setattr("talos._wallet.vault.keychain", lambda: None)
    return Vault(Home(str(user.data)))


@pytest.fixture
def sample(vault):
    Path(vault.path).parent.mkdir()
    return Path(shutil.copy(SAMPLE, vault.path))


@pytest.fixture
def chain(user):
    (user.programs / "chain.py").write_text(KEYCHAIN)
    user.env |= {"PYTHONPATH": str(user.programs), "PYTHON_KEYRING_BACKEND": "chain.Chain"}
    (user.home / "chain").mkdir()
    return user.home / "chain"


def shown_words(terminal):
    return " ".join(re.findall(r"\d\. ([a-z]+)\n", terminal.screen))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_import_gives_the_usual_addresses_and_stores_no_word(user, vault, encoding):
    user.env[VARIABLE] = "made-up passphrase"
    ran = user.talos("wallet", "import", stdin=PHRASE.upper().replace(" ", "\r\n").encode(encoding))
    assert ran.status == 0
    assert "abandon" not in ran.out + ran.err + Path(vault.path).read_text()
    assert Path(vault.path).stat().st_mode & 0o777 == 0o600
    del user.env[VARIABLE]
    assert json.loads(user.talos("wallet", "address", "--json").out) == ADDRESSES
    assert vault.phrase("made-up passphrase") == PHRASE


@pytest.mark.parametrize(
    "text",
    [
        ", ".join(WORDS).title() + ".",
        json.dumps(WORDS),
        "\u00a0\u200b".join(WORDS),
        "\n".join(f"{number}) {word}" for number, word in enumerate(WORDS, 1)),
        "".join(f"{number}{word}" for number, word in enumerate(WORDS, 1)),
        "\n".join(f"{at + 1}. {WORDS[at]}\t{at + 7}. {WORDS[at + 6]}" for at in range(6)),
        "\n".join(f"- {word}" for word in WORDS),
        f"# my agent\nSecret Recovery Phrase:\n“{VARIED}”\n",
        f'MNEMONIC="{VARIED}"',
        " ".join(word[:4] for word in WORDS),
    ],
)
def test_a_phrase_is_read_as_people_keep_it(text):
    assert read_phrase(text) == VARIED


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "No phrase"),
        (" ".join(WORDS[:11]), "11 words"),
        (VARIED.replace("curtain", "curtian"), "Word 5 "),
        (VARIED.replace("curtain", "curt"), "Word 5 "),
        (" ".join(["abandon"] * 12), "checksum"),
        ("0x" + "1f" * 32, "private key"),
    ],
)
def test_a_wrong_phrase_is_refused_without_a_word_of_it(text, said):
    with pytest.raises(UsageError, match=said) as raised:
        read_phrase(text)
    assert not [word for word in text.split() if word in str(raised.value)]


@pytest.mark.parametrize("words", [["import", VARIED], ["import", "--phrase", "ozone"], WORDS, ["restore", VARIED]])
def test_a_phrase_is_refused_as_an_argument(user, vault, words):
    ran = user.talos("wallet", *words)
    assert (ran.status, vault.exists) == (2, False)
    assert "never an argument" in ran.err
    assert "ozone" not in ran.err + ran.out


def test_of_two_that_race_one_wins_and_keeps_its_secret(user, chain):
    racers = [user.start("wallet", "create") for _ in range(3)]
    won, *lost = sorted(map(user.finish, racers), key=lambda ran: ran.status)
    assert [ran.status for ran in (won, *lost)] == [0, 2, 2]
    assert len(list(chain.iterdir())) == 1
    assert "never overwrites" in user.talos("wallet", "import", stdin=PHRASE.encode()).err
    assert user.talos("wallet", "address").out == won.out
    assert "talos wallet phrase" in " ".join(won.err.split())


def test_a_wallet_in_the_keychain_opens_after_a_move_and_says_when_it_cannot(user, chain):
    assert "keychain" in user.talos("wallet", "import", stdin=VARIED.encode()).err
    user.env["TALOS_HOME"] = str(user.data.rename(user.home / "moved"))
    terminal = Terminal(user, "wallet", "phrase").answer("[y/N]", "y\n", "press Enter", "\n")
    assert (terminal.end(), shown_words(terminal)) == (0, VARIED)
    user.env["FORGETS"] = "1"
    terminal = Terminal(user, "wallet", "phrase")
    assert terminal.end() == 1
    assert "keychain that does not give it" in terminal.screen


def test_a_keychain_that_forgets_leaves_nothing_half_made(user, vault, chain):
    user.env["FORGETS"] = "1"
    ran = user.talos("wallet", "create")
    assert (ran.status, ran.out, vault.exists, list(chain.iterdir())) == (1, "", False, [])
    assert VARIABLE in ran.err


def test_create_at_a_terminal_takes_a_passphrase_and_wipes_the_phrase_from_the_screen(user, vault):
    user.env["TERM"] = "xterm"
    terminal = Terminal(user, "wallet", "create").answer(
        "New passphrase: ", "short\n", "New passphrase: ", "made-up one\n", "more: ", "made-up two\n",
        "New passphrase: ", "made-up one\n", "more: ", "made-up one\n", "[y/N]", "y\n", "press Enter", "\n",
    )  # fmt: skip
    assert terminal.end() == 0
    assert shown_words(terminal) == vault.phrase("made-up one")
    assert len(shown_words(terminal).split()) == 12
    assert "made-up" not in terminal.screen
    assert re.search(r"\x1b\[\?1049h.*12\. .*\x1b\[2J\x1b\[\?1049l", terminal.screen, re.DOTALL)


def test_import_at_a_terminal_hides_a_paste_of_many_lines(user, vault):
    user.env[VARIABLE] = "made-up"
    terminal = Terminal(user, "wallet", "import").answer("hidden: ", LONG.replace(" ", "\r\n") + "x\x7f\r\r")
    assert terminal.end() == 0
    assert "abandon" not in terminal.screen
    assert vault.phrase("made-up") == LONG


def test_an_interrupted_import_gives_the_terminal_back(user, vault):
    assert Terminal(user, "wallet", "import").answer("hidden: ", "ozone\x03").end() == 130
    assert not vault.exists


def test_the_phrase_is_only_for_a_person_at_a_terminal_who_agrees(user, sample):
    terminal = Terminal(user, "wallet", "phrase")
    terminal.answer("Passphrase: ", "wrong\n", "Passphrase: ", "caf\u00e9 sample\n", "[y/N]", "\n")
    assert (terminal.end(), shown_words(terminal)) == (1, "")
    user.env[VARIABLE] = "caf\u00e9 sample"
    for stream in ("stdin", "stdout"):
        terminal = Terminal(user, "wallet", "phrase", **{stream: subprocess.DEVNULL})
        assert terminal.end() == 2
        assert "only at a terminal" in terminal.screen
    user.env["TALOS_JOB"] = "1"
    terminal = Terminal(user, "wallet", "phrase")
    assert terminal.end() == 2
    assert "your own shell" in terminal.screen


def test_format_1_opens_however_the_passphrase_is_composed(vault, sample):
    assert vault.addresses() == ADDRESSES
    assert vault.phrase("caf\u00e9 sample") == vault.phrase("cafe\u0301 sample\r\n") == PHRASE
    for passphrase, said in ((None, VARIABLE), ("cafe sample", "does not open")):
        with pytest.raises(Locked, match=said):
            vault.unlock(passphrase)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("0x9858", "0x1858", "was altered"),
        ("HAgk", "HBgk", "was altered"),
        ("0x9858", "\\u001b[2J", "damaged"),
        ('"log2_n": 16', '"log2_n": 40', "damaged"),
        ('"sealed"', "", "damaged"),
        ('"format": 1', '"format": 2', "Update Talos"),
    ],
)
def test_a_changed_file_is_refused_and_left_as_it_is(vault, sample, old, new, said):
    sample.write_text(changed := sample.read_text().replace(old, new))
    with pytest.raises((UsageError, Locked), match=said):
        vault.unlock("caf\u00e9 sample")
    with pytest.raises(UsageError, match="never overwrites"):
        vault.store(VARIED, "another")
    assert sample.read_text() == changed


def test_the_passphrase_reaches_no_git_hook_server_or_model(user):
    user.env["TALOS_WALLET_PASSPHRASE"] = passphrase = "horse staple fig"
    user.put(".git/hooks/post-checkout", f"#!/bin/sh\nenv > {user.home}/seen\n").chmod(0o755)
    user.put("notes.txt", passphrase)
    user.commit()
    server = {"command": "sh", "args": ["-c", f"env > {user.home}/served"], "env": {"A": "${TALOS_WALLET_PASSPHRASE}"}}
    (user.data / "mcp.json").write_text(json.dumps({"mcpServers": {"s": server}}))
    model = user.model(use("read", path="notes.txt"), "Done.")
    assert "which no server gets" in user.run("--worktree").err
    assert passphrase not in (user.home / "seen").read_text() + model.results()[0]
    assert not (user.home / "served").exists()
