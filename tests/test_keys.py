"""Where keys are kept, and that they go nowhere else."""

import json

from support.server import Refusal, sh, use

KEY = "made-up-key-4f9a1c77e2b04d5e"
OTHERS = "ghp_" + "a1B2c3" * 6
PRIVATE = "-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 16 + "\n" + "REVG" * 16 + "\n-----END PRIVATE KEY-----\n"
KEYCHAIN = """
import json, os, keyring.backend

class Chain(keyring.backend.KeyringBackend):
    priority = 5
    path = os.path.expanduser("~/chain.json")

    def get_password(self, service, name):
        return json.load(open(self.path)).get(name)

    def set_password(self, service, name, key):
        if os.environ.get("LOCKED"):
            raise keyring.errors.KeyringLocked()
        open(self.path, "w").write(json.dumps({name: key}))
"""


def test_keys_reach_neither_the_model_nor_any_stored_record(user):
    user.env |= {"WORK_KEY": KEY, "COPY": f"Bearer {KEY}"}
    user.put("notes.txt", f"one {KEY}\ntwo {OTHERS}\n{PRIVATE}")
    calls = [
        sh("env | rev"),
        use("read", path="notes.txt"),
        use("search", pattern="one|two"),
        sh("yes $(head -1 notes.txt) | head -50000"),
    ]
    model = user.model(*calls, Refusal(400, {"message": f"Bad {KEY}"}), gateway='api_key_env = "WORK_KEY"')
    ran = user.run(prompt=f"My key is {KEY}.")
    stored = "".join(path.read_text() for path in [*user.data.glob("sessions/*"), *user.data.glob("blobs/*/*")])
    for secret in (KEY, KEY[::-1], OTHERS, "QUJD"):
        assert secret not in model.shown() + stored + ran.out + ran.err
    assert "1\tone [masked key]\n2\ttwo [masked key]\n" in model.results()[1]


def test_masking_finds_keys_at_any_edge_and_spares_placeholders_and_paths(user):
    user.env["WORK_KEY"] = "lm-studio"
    user.put("k.pem", PRIVATE.replace("\n-----END", "\nU0hPUlQ=\n-----END"))
    path, shaped = "a/" * 30, "sk-proj-" + "a1B2" * 12
    calls = [sh("tail -n 3 k.pem"), sh(f"echo '-----BEGIN PRIVATE KEY-----' lm-studio {path}"), sh(f"touch {OTHERS}")]
    model = user.model(*calls, "Done.", gateway='api_key_env = "WORK_KEY"')
    assert user.run(prompt=f"Mine:\n{shaped}\rk_live_{'a' * 24}")["changed"] == []
    assert not any(secret in model.shown() for secret in (shaped, "REVG", "U0hPUlQ"))
    assert f"lm-studio {path}" in model.results()[1]


def test_a_masked_key_is_never_written_over_the_real_one(user):
    user.put("app.cfg", f"token = {OTHERS}\nport = 1\n")
    rewrite = use("write", path="app.cfg", content="token = [masked key]\nport = 2\n")
    results = user.results_of(
        use("read", path="app.cfg"), rewrite, use("edit", path="app.cfg", old_string="port = 1", new_string="port = 3")
    )
    assert ("Edit around" in results[1], user.get("app.cfg").decode()) == (True, f"token = {OTHERS}\nport = 3\n")


def test_without_a_keychain_the_file_is_made_private(user):
    model = user.model("Hello.")
    path = user.put(user.data / "keys.json", json.dumps({"test": KEY}))
    user.run()
    assert (model.headers[0]["authorization"], path.stat().st_mode & 0o777) == (f"Bearer {KEY}", 0o600)


def test_keys_move_to_a_keychain_but_only_to_one_that_takes_them(user):
    model = user.model("Hello.")
    user.put(user.folder / "modules/chain.py", KEYCHAIN)
    path = user.put(user.data / "keys.json", json.dumps({"test": KEY}))
    user.env |= {"PYTHONPATH": str(user.folder / "modules"), "PYTHON_KEYRING_BACKEND": "chain.Chain", "LOCKED": "1"}
    assert (user.run().status, KEY in path.read_text()) == (0, True)
    del user.env["LOCKED"]
    assert (user.run().status, KEY in path.read_text(), user.run().status) == (0, False, 0)
    assert {headers["authorization"] for headers in model.headers} == {f"Bearer {KEY}"}
    (user.home / "chain.json").unlink()
    assert "Unlock the keychain" in user.run()["error"]
