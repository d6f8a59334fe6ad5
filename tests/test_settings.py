"""Settings, keys and instruction files, as people save them."""

import tomllib

import pytest
from support.server import sh, use
from support.user import READ

SAVED_AS = {
    "notepad": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "western": lambda text: text.encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_any_editors_files_are_read(user, save):
    model = user.model("Hello.", top="# café")
    user.put(user.data / "config.toml", save((user.data / "config.toml").read_text()))
    user.put(user.data / "keys.json", save('{\n// mine\n"test": "made-up-key",\n}\n'))
    user.put("AGENTS.md", save("Say café.\nTwice.\n"))
    assert user.run()["answer"] == "Hello."
    assert model.headers[0]["authorization"] == "Bearer made-up-key"
    assert ":\nSay café.\nTwice." in model.shown()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('model = "a/b"\nmode = \n', 2, "name = "),
        ("\nmodel = “a/b”\n", 2, "straight quotes"),
        ('model = "a/b"\nmodel = "a/c"\n', 2, "twice"),
        ('model = "a/b\n', 1, "name = "),
        ("\n\nmodel = 7\n", 3, "expected text"),
        ('Model = "a/b"\n', 1, "Did you mean model?"),
        ('mode = "yolo"\n', 1, "accept-edits"),
        ('[tools]\ndisable = ["shell"]\n', 2, "Did you mean disabled?"),
        ('[tools]\ndisabled = ["shel"]\n', 2, "Did you mean shell?"),
        ('[gateways.a]\nbase_url = "http://127.0.0.1:1"\nmodel = "a/b"\n', 3, "above the first [table]"),
        ("[gateways.a]\n\nprice = { input = -1, output = 1 }\n", 3, "gateways.a.price.input"),
        ('model = "a/b"\n[gateways.a]\nbase_url = "localhost:8080"\n', 3, "http://"),
        ('model = "a/b"\n[gateways.a]\nkind = "other"\n', 3, "openai-compatible"),
        ('[gateways.a]\napi_key = "made-up-key"\n', 2, "keys.json"),
        ("a = 1\n\0\0\0", 2, "not plain text"),
        ('```toml\nmodel = "a/b"\n```\n', 1, "Remove the lines of ```"),
        ('[browser]\nprogram = "C:\\tools\\browser.exe"\n', 2, "single quotes"),
        ('[formatters.a]\ncommand = ["x", "D:\\new"]\n', 2, "single quotes"),
    ],
)
def test_broken_settings_are_named_with_their_line_and_left_alone(user, text, line, words):
    user.settings(text)
    ran = user.talos("-p", "Hi")
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert f"config.toml, line {line}:" in ran.err
    assert words in ran.err
    assert "made-up-key" not in ran.err
    assert (user.data / "config.toml").read_text() == text


def test_an_unknown_setting_is_named_and_passed_over(user):
    user.model("Hello.", top='colour = "blue"')
    ran = user.run()
    assert (ran.status, "line 2: there is no setting colour" in ran.err) == (0, True)


def test_broken_keys_are_named_without_being_shown(user):
    user.model("Hello.")
    user.put(user.data / "keys.json", '{\n"test" "made-up-key"}')
    ran = user.run()
    assert (ran.status, "keys.json, line 2" in ran.err, "made-up" in ran.err) == (2, True, False)


def test_a_missing_key_is_named_before_any_request(user):
    model = user.model("Hello.", gateway='api_key_env = "WORK_KEY"')
    ran = user.run()
    assert (ran.status, "WORK_KEY" in ran["error"], model.requests) == (2, True, [])


def test_saving_changes_only_its_key(user):
    text = '\ufeff# Mine\r\nmodel = "a/b"  # why\r\n\r\n[gateways.a]\r\napi_key_env = "$KEY"\r\n'
    real = user.put(user.home / "dotfiles/talos.toml", text)
    (user.data / "config.toml").symlink_to(real)
    assert user.talos("config", "set", "model", "a/c").status == 0
    assert real.read_bytes().decode() == text.replace("a/b", "a/c")
    assert user.talos("config", "get", "model").out == "a/c\n"
    user.talos("config", "unset", "model")
    assert user.talos("config", "get", "model").status == 1


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("model = \n", "mode", "plan"),
        ("", "colour", "blue"),
        ("", "mode", "yolo"),
        ("", "gateways.a.base_url", "not an address"),
        ("", "gateways.a.stall_seconds", "soon"),
        ('model = "a/b"', "model.x", "1"),
    ],
)
def test_nothing_is_saved_over_a_broken_file_or_with_a_wrong_value(user, text, key, value):
    user.settings(text)
    assert (user.talos("config", "set", key, value).status, (user.data / "config.toml").read_text()) == (2, text)


def test_ten_processes_save_at_once(user):
    savers = [user.start("config", "set", f"gateways.g{n}.stall_seconds", str(n + 1)) for n in range(10)]
    assert [user.finish(saver).status for saver in savers] == [0] * 10
    saved = tomllib.loads((user.data / "config.toml").read_text())
    assert saved == {"gateways": {f"g{n}": {"stall_seconds": n + 1} for n in range(10)}}


def test_instructions_come_from_the_data_folder_then_from_the_root_down(user):
    files = {
        user.data / "AGENTS.md": "rule-own",
        "AGENTS.md": "rule-root",
        "a/CLAUDE.md": "rule-a",
        "a/b/AGENTS.md": "rule-b",
    }
    for name, text in {**files, "CLAUDE.md": "unwanted", "../AGENTS.md": "unwanted", "c/AGENTS.md": "unwanted"}.items():
        user.put(name, text)
    user.cwd = user.project / "a/b"
    model = user.model("Hello.")
    user.run()
    places = [model.shown().index(text) for text in files.values()]
    assert (places == sorted(places), "unwanted" in model.shown()) == (True, False)


def test_a_subfolders_instructions_come_once_when_it_is_first_touched(user):
    user.put("a/AGENTS.md", "rule-a")
    user.put("a/b/x", "")
    touch = use("read", path="a/b/x")
    model = user.model(READ, touch, touch, "Done.", touch, "Done.")
    user.run()
    user.run("--continue")
    assert [model.shown(index).count("rule-a") for index in (1, 2, -1)] == [0, 1, 1]


def test_changed_instructions_reach_a_continued_session_as_a_note(user):
    user.put("AGENTS.md", "rule-old")
    model = user.model("Hello.")
    user.run()
    user.put("AGENTS.md", "rule-new")
    user.run("--continue")
    assert model.requests[1]["messages"][0] == model.requests[0]["messages"][0]
    assert "rule-new" in model.requests[1]["messages"][-1]["content"]


def test_instructions_cannot_be_a_link_to_a_secret(user):
    (user.project / "AGENTS.md").symlink_to(user.put(user.home / "diary.md", "private words"))
    model = user.model("Hello.")
    assert "AGENTS.md was not read" in user.run().err
    assert "private words" not in model.shown()


def test_broken_and_overlong_instructions_are_named(user):
    user.put("AGENTS.md", b"fine\n\0\1\2")
    model = user.model(sh("true", cwd="a"), "Hello.")
    ran = user.run()
    assert (ran.status, "AGENTS.md, line 2" in ran.err) == (2, True)
    user.put("AGENTS.md", "a rule\n" * 10_000)
    user.put("a/AGENTS.md", b"\0\1\2")
    ran = user.run()
    assert (ran.status, len(ran["notes"]), model.shown().count("a rule")) == (0, 2, 9143)
    assert "read only up to line 9143" in ran["notes"][0]


def test_a_long_agents_md_is_read_and_one_past_the_limit_says_where_it_is_cut(user):
    rules = [f"Rule {number:04}. {'Words. ' * 12}Yes.\n" for number in range(1, 701)]  # 100 characters each.
    user.put("AGENTS.md", "".join(rules))
    model = user.model("Done.")
    assert "read only up to line 641" in user.run()["notes"][0]
    assert ("Rule 0640." in model.shown(), "Rule 0641." in model.shown()) == (True, False)
