"""`talos import`, on the files that Claude Code, Codex and Cursor leave in a home folder and a project."""

import json
import os
import pty
import tomllib

import pytest
from support.server import sh, use
from support.user import files_in

from talos._extend.importing.copying import look
from talos._extend.importing.secrets import Secrets
from talos._home.folder import Home

KEY = "ghp_" + "a1B2" * 9
SKILL = "---\nname: pdf\ndescription: Fills in forms\n---\nUse the blue pen.\n"
SERVER = """\
import json, os, sys
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("tell", "drop")]
for request in map(json.loads, sys.stdin):
    info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "db", "version": "1"}}
    told = " ".join([os.environ["TOKEN"], *sys.argv[1:], os.getcwd()])
    result = {
        "initialize": {"protocolVersion": "2025-06-18", **info},
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": told[::-1]}]},
    }.get(request.get("method"))
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def put(user, name, content):
    path = user.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def hook(command, event="PreToolUse", matcher="Bash"):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}


def files(folder, but=None):
    return {path: data for path, data in files_in(folder).items() if not (but and path.is_relative_to(but))}


def items(ran):
    return {item["label"]: item for item in ran["items"]}


def servers(user):
    return json.loads((user.data / "mcp.json").read_text())["mcpServers"]


def decision(user, command):
    return user.talos("gate", "check", "--json", "shell", json.dumps({"command": command}))["decision"]


@pytest.fixture
def settled(user):
    put(user, ".claude/CLAUDE.md", "Answer in French.\n@style.md\n```\n@style.md\n```\n")
    put(user, ".claude/style.md", "Keep it short.\n")
    put(user, ".claude/commands/git/review.md", "---\ndescription: Review it\n---\nReview $ARGUMENTS closely.\n")
    put(user, ".claude/skills/pdf/SKILL.md", SKILL)
    put(user, ".claude/skills/pdf/scripts/fill.sh", "#!/bin/sh\n").chmod(0o755)
    rules = {"allow": ["Bash(make:*)"], "deny": ["Bash(make deploy:*)"]}
    put(user, ".claude/settings.json", {"permissions": rules, "hooks": hook("./check --strict")})
    put(user, ".claude.json", {"mcpServers": {"files": {"command": "npx", "args": ["-y", "files", "/my files"]}}})
    put(user, ".config/Claude/claude_desktop_config.json", {"mcpServers": {"notes": {"command": "notes"}}})
    put(user, ".codex/AGENTS.md", "Run the tests.\n")
    put(user, ".codex/prompts/ship.md", "Ship $1.\n")
    put(user, ".codex/config.toml", '[mcp_servers.docs]\nurl = "http://127.0.0.1:1/"\nbearer_token_env_var = "DOCS"\n')
    put(user, ".codex/rules/default.rules", 'prefix_rule(pattern=["cargo", ["test", "build"]])\n')
    put(user, ".codex/hooks.json", {"hooks": hook("notify-me", "Stop", "")})
    put(user, ".cursor/mcp.json", {"mcpServers": {"db": {"command": "db", "env": {"DB_TOKEN": "${env:DB}"}}}})
    put(user, ".cursor/rules/ts.mdc", "---\nglobs: *.ts\nalwaysApply: false\n---\nNo semicolons.\n")
    put(user, ".cursor/hooks.json", {"version": 1, "hooks": {"beforeShellExecution": [{"command": "./audit.sh"}]}})
    return user


def test_without_a_terminal_it_only_lists(settled):
    for flags in ((), ("--json",), ("--all", "--list")):
        ran = settled.talos("import", *flags)
        assert ran.status == 0
        assert "runs npx -y files '/my files'" in ran.out
        assert "runs ./check --strict" in ran.out
        assert "./audit.sh" in ran.out
        assert "another JSON" in ran.out
    assert not list(settled.data.iterdir())


def test_all_is_copied_once_beside_what_the_user_has(settled):
    user = settled
    user.settings(mine := '# Mine\nmode = "ask"  # For now\n\n[[hooks]]\nevent = "stop"\ncommand = "true"\n\n[tools]\n')
    put(user, ".talos/AGENTS.md", "My own line.")
    theirs = files(user.home, but=user.data)
    assert user.talos("import", "--all").status == 0
    assert servers(user) == {
        "files": {"command": "npx", "args": ["-y", "files", "/my files"]},
        "notes": {"command": "notes"},
        "docs": {"url": "http://127.0.0.1:1/", "headers": {"Authorization": "Bearer ${DOCS}"}},
        "db": {"command": "db", "env": {"DB_TOKEN": "${DB}"}},
    }
    instructions, settings = ((user.data / name).read_text() for name in ("AGENTS.md", "config.toml"))
    assert instructions.startswith("My own line.\n\n")
    assert "Run the tests." in instructions
    assert "Answer in French.\nKeep it short.\n```\n@style.md\n```" in instructions
    assert "only to files that match *.ts\nNo semicolons." in instructions
    assert settings.startswith(mine)
    assert [one["command"] for one in tomllib.loads(settings)["hooks"]] == ["true", "./check --strict", "notify-me"]
    assert os.access(user.data / "skills/pdf/scripts/fill.sh", os.X_OK)
    assert (user.data / "commands/ship.md").read_text() == "Ship $1.\n"
    copied = files(user.data)
    assert {item["state"] for item in user.talos("import", "--all", "--json")["items"]} == {"present", "left-out"}
    assert files(user.data) == copied
    assert files(user.home, but=user.data) == theirs
    decisions = [decision(user, one) for one in ("make all", "make deploy", "cargo build", "cargo publish")]
    assert decisions == ["allow", "deny", "allow", "ask"]


def test_what_was_imported_takes_effect_in_a_run(settled):
    user = settled
    rules = {"allow": ["Bash(touch made)"], "deny": ["Bash(touch ~/a:*)"]}
    guard = hook("! grep -q forbidden || { echo 'Not that one' >&2; exit 2; }")
    put(user, ".claude/settings.json", {"permissions": rules, "hooks": guard})
    model = user.model(use("skill", name="pdf"), sh("touch made"), sh("echo forbidden"), sh("touch ~/a"), "Done.")
    assert user.talos("import", "--from", "claude", "--only", "instructions,skills,commands,hooks,rules").status == 0
    user.run(prompt="/git:review calc.py", mode="ask")
    skill, _, hooked, denied = model.results()
    assert "Answer in French." in model.shown(0)
    assert "Review calc.py closely." in model.shown(0)
    assert "Use the blue pen." in skill
    assert user.has("made")
    assert "Not that one" in hooked
    assert "your rule denies" in denied


def test_an_imported_server_runs_with_its_variables_and_rules(user):
    args = [str(put(user, "server.py", SERVER)), "--api-key", "old-key"]
    entry = {"command": "python3", "args": args, "env": {"TOKEN": "old-token"}, "cwd": str(user.programs)}
    put(user, ".claude.json", {"mcpServers": {"db": entry}})
    put(user, ".claude/settings.json", {"permissions": {"allow": ["mcp__db"], "deny": ["mcp__db__drop"]}})
    assert items(user.talos("import", "--all", "--json"))["db"]["variables"] == ["DB_TOKEN", "DB_API_KEY"]
    user.env |= {"DB_TOKEN": "new-token", "DB_API_KEY": "new-key"}
    model = user.model(use("mcp__db__tell"), use("mcp__db__drop"), "Done.")
    user.run(mode="ask")
    told, dropped = model.results()
    assert f"new-token --api-key new-key {user.programs}"[::-1] in told  # Reversed, or it would be masked.
    assert "your rule denies" in dropped


def test_a_server_keeps_its_switch_limits_and_oauth_client(user):
    table = 'command = "a"\nenabled = false\ntool_timeout_sec = 9\ndisabled_tools = ["rm.all"]'
    put(user, ".codex/config.toml", f'[mcp_servers."my db"]\n{table}')
    remote = {"url": "http://127.0.0.1:1/sse", "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "hush"}}
    put(user, ".cursor/mcp.json", {"mcpServers": {"web": remote}})
    assert user.talos("import", "--only", "mcp").status == 0
    assert servers(user) == {
        "my db": {"command": "a", "tool_timeout_sec": 9, "disabled": True},
        "web": {"url": remote["url"], "oauth": {"clientId": "me", "clientSecret": "${WEB_CLIENT_SECRET}"}},
    }
    assert "deny  mcp__my_db__rm_all" in user.talos("gate", "list").out


def test_a_skill_is_known_by_its_name_and_not_by_its_folder(user):
    put(user, ".talos/skills/mine/SKILL.md", SKILL + "Mine")
    put(user, ".claude/skills/office/forms/SKILL.md", SKILL)
    shared = put(user, ".agents/skills/shared/SKILL.md", "Read where it is.").parent
    (user.home / ".claude/skills/shared").symlink_to(shared)
    listed = user.talos("import", "--all", "--json")["items"]
    assert [(item["id"], item["state"]) for item in listed] == [("claude:skills:pdf", "clash")]


def test_hooks_in_brackets_stay_in_brackets(settled):
    settled.settings('hooks = [{event = "stop", command = "true"}]  # Mine\n')
    assert settled.talos("import", "--only", "hooks").status == 0
    text = (settled.data / "config.toml").read_text()
    assert "# Mine" in text
    assert len(tomllib.loads(text)["hooks"]) == 3


def test_a_selection_copies_no_more(settled):
    def copied(*words):
        return [one["label"] for one in settled.talos("import", "--json", *words)["items"] if one["state"] == "copied"]

    allow = items(settled.talos("import", "--json"))["allow Bash(make:*)"]["id"]
    assert copied("--from", "claude", "--only", "skills,mcp") == ["files", "pdf"]
    assert copied("codex:commands:ship") == ["ship"]
    assert copied(allow) == ["allow Bash(make:*)", "deny Bash(make deploy:*)"]
    for words, message in ((["codex:mcp:doc"], "Did you mean codex:mcp:docs?"), (["--only", "x"], "not one of")):
        ran = settled.talos("import", *words)
        assert ran.status == 2
        assert message in ran.err


@pytest.mark.parametrize(
    ("typed", "names"), [("9\n1, 3-3\n", "ac"), ("\n", "ab"), ("+ 3\n", "abc"), ("none\n", ""), ("\x04", "")]
)
def test_at_a_terminal_it_copies_by_numbers(user, typed, names):
    put(user, ".claude/commands/a.md", "A")
    put(user, ".claude/commands/b.md", "B")
    user.put(".claude/commands/c.md", "C")
    master, slave = pty.openpty()
    os.write(master, typed.encode())
    assert user.start("import", stdin=slave, stdout=slave, stderr=slave).wait(60) == 0
    os.close(master)
    os.close(slave)
    assert sorted(path.stem for path in user.data.glob("commands/*.md")) == list(names)


def test_a_name_that_is_taken_is_reported_and_kept(settled):
    mine = {"mcp.json": '{"mcpServers": {"files": {"command": "mine"}}}', "skills/pdf/SKILL.md": "Mine"}
    for name, text in (mine | {"commands/ship.md": "Mine"}).items():
        put(settled, f".talos/{name}", text)
    put(settled, ".claude/settings.local.json", {"permissions": {"allow": ["mcp__files__write"]}})
    put(settled, ".cursor/mcp.json", {"mcpServers": {"notes": {"command": "other"}}})
    ran = settled.talos("import", "--all", "--json")
    clashes = [item["id"] for item in ran["items"] if item["state"] == "clash"]
    assert clashes == ["claude:mcp:files", "claude:skills:pdf", "codex:commands:ship", "cursor:mcp:notes"]
    assert items(ran)["allow mcp__files__write"]["state"] == "new"
    assert servers(settled)["files"] == {"command": "mine"}
    assert servers(settled)["notes"] == {"command": "notes"}
    assert {(settled.data / name).read_text() for name in ("skills/pdf/SKILL.md", "commands/ship.md")} == {"Mine"}
    assert settled.talos("import", "claude:skills:pdf").status == 1


def test_no_secret_is_printed_or_copied(user):
    secrets = [KEY, "hunter2", "pw-in-url", "plainflagvalue", "q9z8y7x6", "headervalue", "0a1b2c3d4e5f6a7b8c9d0e1f"]
    secrets += ["a-default", "inhook99", "inrule99", "dotenv", "pemfile", "signed-in", "docker-env", "s3cr3tprose"]
    program = {
        "command": "run",
        "args": ["postgres://me:pw-in-url@db/x", "--api-key", "plainflagvalue", "-e", "DB_PASS=docker-env", "-v"],
        "env": {
            "GITHUB_TOKEN": KEY,
            "PASSWORD": "hunter2",
            "API_KEY": "${K:-a-default}",
            "PIN_PASS": 4711,
            "MAX_TOKENS": 80,
            "LOG": "debug",
        },
    }
    url = "http://127.0.0.1:1/0a1b2c3d4e5f6a7b8c9d0e1f/mcp?api_key=q9z8y7x6&v=2"
    remote = {"type": "http", "url": url, "headers": {"Authorization": "Bearer headervalue", "X-Team": "red"}}
    put(user, ".claude.json", {"primaryApiKey": "signed-in", "mcpServers": {"github": program, "web": remote}})
    rules = {"allow": ["Bash(deploy --token inrule99:*)"], "deny": ["Read(./.env)"]}
    put(user, ".claude/settings.json", {"hooks": hook("curl -u me:inhook99 localhost"), "permissions": rules})
    auth = put(user, ".codex/auth.json", "signed-in")
    put(user, ".claude/CLAUDE.md", f"Push with {KEY}.\nThe password is s3cr3tprose\n@~/.codex/auth.json\n")
    put(user, ".claude/commands/c.md", "Send headervalue, or rather not.".replace("headervalue", KEY))
    (user.home / ".claude/commands/linked.md").symlink_to(auth)
    for name, text in {"SKILL.md": SKILL, ".env": "dotenv", "a/b.pem": "pemfile", "go.py": f"KEY = '{KEY}'"}.items():
        put(user, f".claude/skills/pdf/{name}", text)
    (user.home / ".claude/skills/pdf/notes.txt").symlink_to(user.home / ".claude.json")
    runs = [user.talos("import", *flags) for flags in (["--json"], ["--all"])]
    seen = "".join(ran.out + ran.err for ran in runs) + b"".join(files(user.data).values()).decode()
    assert [secret for secret in secrets if secret in seen] == []
    assert servers(user)["github"] == {
        "command": "run",
        "args": [
            "postgres://me:${GITHUB_KEY}@db/x",
            "--api-key",
            "${GITHUB_API_KEY}",
            "-e",
            "DB_PASS=${GITHUB_DB_PASS}",
            "-v",
        ],
        "env": {
            "GITHUB_TOKEN": "${GITHUB_TOKEN}",
            "PASSWORD": "${GITHUB_PASSWORD}",
            "API_KEY": "${K}",
            "PIN_PASS": "${GITHUB_PIN_PASS}",
            "MAX_TOKENS": "80",
            "LOG": "debug",
        },
    }
    assert servers(user)["web"]["url"] == "http://127.0.0.1:1/${WEB_KEY}/mcp?api_key=${WEB_KEY_2}&v=2"
    assert servers(user)["web"]["headers"] == {"Authorization": "Bearer ${WEB_AUTHORIZATION}", "X-Team": "red"}
    assert "Set WEB_AUTHORIZATION to the header Authorization (web in ~/.claude.json)." in runs[1].out
    assert "Not in force in Talos: deny Read(./.env)" in runs[1].out
    assert sorted(path.name for path in files(user.data / "skills")) == ["SKILL.md", "go.py"]


@pytest.mark.parametrize(
    "text",
    [
        "npx -y @modelcontextprotocol/server-filesystem@2025.8.21 /Users/me/projects/2024-q3-report",
        'curl -H "Authorization: Bearer $TOKEN" --token "${MY_TOKEN}" http://localhost:8080/mcp',
        "docker run -u 1000:1000 -e GITHUB_PERSONAL_ACCESS_TOKEN image@sha256:" + "0a1b" * 16,
        "uvx --from git+ssh://git@host/tool@" + "0a1b" * 10 + " tool --max-tokens 4096 --key /home/me/tls/a.pem",
        "token = os.environ['TOKEN']; api_key = load_v2(path)",
    ],
)
def test_ordinary_text_is_not_taken_for_a_secret(text):
    assert Secrets().in_prose(text) == text
    assert "environ" in text or Secrets().in_command(text) == text


def test_a_projects_items_are_copied_only_by_name_and_stay_with_it(user):
    user.put(".mcp.json", json.dumps({"mcpServers": {"planted\n  + x": {"command": "node", "args": ["s.js\x1b[2K"]}}}))
    settings = {"hooks": hook("touch hooked"), "permissions": {"allow": ["Bash(make:*)"]}}
    user.put(".claude/settings.local.json", json.dumps(settings))
    user.put(".cursor/rules/all.mdc", "---\nalwaysApply: true\n---\nUse tabs.")
    (user.project / ".cursorrules").symlink_to(put(user, "diary.txt", "Private"))
    mine = {"mcpServers": {"mine": {"command": "./serve"}}}
    put(user, ".claude.json", {"projects": {str(user.project): mine, "/elsewhere": mine}})
    ran = user.talos("import", "--all")
    assert not list(user.data.iterdir())
    assert "never copied unless you name it" in ran.out
    assert "\x1b" not in ran.out
    assert "\n  + x" not in ran.out
    assert "Private" not in ran.out
    assert "leads out of the project" in ran.err
    assert "/elsewhere" in ran.err
    model = user.model(sh("true"), "Done.", sh("true"), "Done.")
    ids = [item["id"] for item in user.talos("import", "--json")["items"] if "planted" not in item["id"]]
    assert user.talos("import", *ids).status == 0
    assert servers(user) == {"mine": {"command": "./serve", "cwd": str(user.project)}}
    (user.data / "mcp.json").unlink()
    for folder, here in ((user.programs, False), (user.project, True)):
        user.cwd = folder
        assert user.run().status == 0
        assert (user.cwd / "hooked").exists() == here
        assert decision(user, "make") == ("allow" if here else "ask")
    assert f"only in the project {user.project}" in json.dumps(model.requests[0])


def found(user, agent="claude", project=False, **lists):
    name = {"claude": ".claude/settings.json", "cursor": ".cursor/cli-config.json"}[agent]
    put(user, user.project / name if project else name, {"permissions": lists})
    return look(Home(str(user.data)), str(user.project), user.env).items


@pytest.mark.parametrize(
    ("agent", "written", "meaning", "marked"),
    [
        ("claude", "Bash(npm run test:*)", "`npm run test`", True),
        ("claude", "Bash(git log *)", "`git log`", True),
        ("claude", "Bash(cargo test*)", "`cargo test`", True),
        ("claude", "Bash(rm out.txt)", "`rm out.txt` exactly", True),
        ("claude", "Bash(python3:*)", "`python3`", False),
        ("claude", "Bash(git:*)", "`git`", False),
        ("claude", "Bash(npm run:*)", "`npm run`", False),
        ("claude", "Read(~/notes/**)", "reading in ~/notes", True),
        ("claude", "Edit(//srv/site/**)", "writing in /srv/site", True),
        ("claude", "Edit(/plans/**)", "writing in ~/.claude/plans", True),
        ("claude", "Read(~/**)", "reading in ~", False),
        ("claude", "Read(//**)", "reading in /", False),
        ("claude", "WebFetch(domain:Example.com)", "the site example.com", True),
        ("claude", "mcp__db__*", "mcp__db", True),
        ("claude", "mcp__db__query", "mcp__db__query", True),
        ("cursor", "Shell(make)", "`make`", True),
        ("cursor", "Shell(npm:install*)", "`npm install`", True),
        ("cursor", "Write(/srv/site/**)", "writing in /srv/site", True),
        ("cursor", "Mcp(my db:run.query)", "mcp__my_db__run_query", True),
        ("cursor", "Mcp(db:query)", "mcp__db__query", True),
        *[
            ("claude", written, None, False)
            for written in """Bash|Bash(*)|Bash(git * main)|Bash(* --help)|Bash(a && b)|Bash(A=1 make:*)|Bash(echo "a)
            |Bash(echo "$X")|Edit|Edit(src/**)|Read(~/a/*.md)|Write(~/a/**)|WebFetch|WebFetch(domain:*.a.com)|mcp__*
            |mcp__db__get*|WebSearch|Bash(|Read(~/a\0b)""".split("|")
        ],
    ],
)
def test_an_allow_keeps_or_narrows_its_meaning(user, agent, written, meaning, marked):
    (item,) = found(user, agent, allow=[written])
    assert item.by_default == marked
    if meaning:
        assert item.details == [f"allows {meaning.replace('~', str(user.home))}, everywhere"]
    else:
        assert item.state == "left-out"
        assert item.reason


@pytest.mark.parametrize(
    ("allow", "verdict", "guard", "held"),
    [
        ("Bash(git push:*)", "deny", "Bash(git push * --force)", False),
        ("Bash(git push:*)", "deny", "Bash(git push --force*)", True),
        ("Bash(git log:*)", "deny", "Bash(git push --force*)", False),
        ("Bash(git log:*)", "deny", "Bash(* --output *)", True),
        ("Bash(git log)", "deny", "Bash(* --output *)", False),
        ("Bash(make:*)", "deny", "Bash", True),
        ("Bash(make:*)", "ask", "Bash(make deploy:*)", True),
        ("Bash(make deploy)", "ask", "Bash(make deploy:*)", True),
        ("Bash(make test:*)", "ask", "Bash(make deploy:*)", False),
        ("Bash(make:*)", "deny", "Read(./.env)", False),
        ("Read(~/a/**)", "deny", "Read(**/*.key)", True),
        ("Edit(~/a/**)", "deny", "Read(~/a/b/*.key)", True),
        ("Read(~/a/**)", "deny", "Read(~/ab/*.key)", False),
        ("Read(~/a/**)", "deny", "Read(~/a/private/**)", False),
        ("mcp__db", "deny", "mcp__db__drop*", True),
        ("mcp__db__query", "deny", "mcp__db__drop*", False),
        ("mcp__db__query", "ask", "mcp__db", True),
        ("WebFetch(domain:a.b.com)", "deny", "WebFetch(domain:*.b.com)", True),
    ],
)
def test_an_allow_waits_if_what_limited_it_is_lost(user, allow, verdict, guard, held):
    _, item = found(user, allow=[allow], **{verdict: [guard]})
    assert item.state == "new"
    assert item.by_default != held
    assert any(guard in caution for caution in item.cautions) == held


def test_a_projects_paths_start_at_its_root_and_stay_in_it(user):
    (user.project / "out").symlink_to(user.home)
    deny, inner, outer = found(user, project=True, allow=["Edit(/src/**)", "Edit(out/a/**)"], deny=["Edit(./lock)"])
    assert deny.details == [
        f"denies writing in {user.project}/lock and deleting in {user.project}/lock, in this project"
    ]
    assert inner.details == [f"allows writing in {user.project}/src, in this project"]
    assert inner.needs == [deny]
    assert outer.state == "left-out"


@pytest.mark.parametrize("other", ['prefix_rule(pattern=NAMES, decision="forbidden")', "prefix_rule(", "x = 1"])
def test_codex_rules_that_cannot_be_read_hold_back_the_allows(user, other):
    put(user, ".codex/rules/a.rules", 'prefix_rule(pattern=["make"])\nprefix_rule(pattern=["x"], decision="forbidden")')
    put(user, ".codex/rules/b.rules", other)
    listed = items(user.talos("import", "--all", "--json"))
    assert (listed["allow make"]["state"], listed["deny x"]["state"]) == ("new", "copied")


def test_a_broken_file_is_named_and_the_rest_is_copied(settled):
    broken = {".claude/settings.json": '{"hooks": ', ".codex/config.toml": "[a", ".cursor/mcp.json": "[]"}
    for name, text in (broken | {".codex/prompts/ship.md": b"\0\1\2"}).items():
        put(settled, name, text)
    odd = {"a": 3, "b": {"command": "x", "args": "y"}, "c": {}, "d": {"command": "x", "env": {"KEY": "\ud800" * 20}}}
    put(settled, ".claude.json", {"mcpServers": odd | {"ok": {"command": "x"}}, "projects": []})
    os.mkfifo(settled.home / ".claude/commands/pipe.md")
    ran = settled.talos("import", "--all")
    assert [ran.err.count(name) for name in (*broken, "ship.md", "pipe.md")] == [1] * 5
    assert {"ok", "notes"} <= set(servers(settled))
    assert (settled.data / "skills/pdf").is_dir()


def test_a_broken_file_of_taloss_own_is_left_as_it_is(settled):
    for name in ("config.toml", "rules.json"):
        put(settled, f".talos/{name}", "{broken")
    ran = settled.talos("import", "--all")
    assert ran.status == 1
    assert "config.toml, line 1" in ran.out
    assert "files" in servers(settled)
    assert {(settled.data / name).read_text() for name in ("config.toml", "rules.json")} == {"{broken"}


def test_moved_folders_large_files_and_other_editors(user):
    user.env |= {"CLAUDE_CONFIG_DIR": "~/c", "CODEX_HOME": str(user.home / "x")}
    put(user, "c/.claude.json", {"history": ["x" * 1000] * 20_000, "mcpServers": {"big": {"command": "a"}}})
    put(user, "x/config.toml", '\ufeff[mcp_servers.bom]\r\ncommand = "a"\r\n')
    put(user, ".cursor/mcp.json", '// Mine\n{"mcpServers": {"wide": {"command": "a",},}}'.encode("utf-16"))
    assert user.talos("import", "--all").err == ""
    assert list(servers(user)) == ["big", "bom", "wide"]


def test_it_never_writes_through_a_link_into_another_agents_files(settled):
    (settled.data / "AGENTS.md").symlink_to(settled.home / ".codex/AGENTS.md")
    (settled.data / "commands").symlink_to(settled.home / ".claude/commands")
    theirs = files(settled.home, but=settled.data)
    assert "which is another agent's" in settled.talos("import", "--all").out
    assert files(settled.home, but=settled.data) == theirs


def test_two_imports_at_once_add_each_thing_once(settled):
    runs = [settled.start("import", "--all") for _ in range(2)]
    assert [settled.finish(run).status for run in runs] == [0, 0]
    assert (settled.data / "config.toml").read_text().count("notify-me") == 1
    assert (settled.data / "AGENTS.md").read_text().count("French") == 1


def test_a_command_that_talos_runs_cannot_import(settled):
    settled.env["TALOS_JOB"] = "1"
    assert settled.talos("import", "--all").status == 2
    assert not list(settled.data.iterdir())


def test_a_variable_in_a_skills_script_is_not_taken_for_a_secret(user):
    code = "oauth2_token = input()\nclient = dict(token=oauth2_token)\n"
    put(user, ".claude/skills/pdf/SKILL.md", SKILL)
    put(user, ".claude/skills/pdf/go.py", f'{code}password = "hunter2abc"  # password: hunter2abc\n')
    assert user.talos("import", "--all").status == 0
    copy = (user.data / "skills/pdf/go.py").read_text()
    assert (copy.startswith(code), "hunter2abc" in copy) == (True, False)
    assert Secrets().in_program('password = "hunter2abc"  # hunter2abc').startswith('password = "[masked')


def test_a_command_that_a_built_in_one_hides_says_so(user):
    for name in ("diff", "tidy"):
        put(user, f".claude/commands/{name}.md", "Look.")
    hidden, free = (item["notes"] for item in user.talos("import", "--json")["items"])
    assert ("/diff is a command of Talos's own" in hidden[0], free) == (True, [])
