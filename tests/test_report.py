"""What the report claims about checks."""

import pytest
from support.server import sh, use
from support.user import FIX, READ, RUN_TESTS

from talos._agent.checks import check_in

TESTS = "python3 -m unittest"
BREAK = "echo 'add = None' >> calc.py"


@pytest.mark.parametrize(
    ("steps", "verified", "words"),
    [
        ([RUN_TESTS], "failed", "failed with exit 1"),
        ([RUN_TESTS, READ, FIX], "failed", "was not run again"),
        ([sh("echo 'python3 -m unittest: OK'")], "none", "No test"),
        ([sh(f"{TESTS} 2>&1 | tail -3")], "none", "a pipe hid its result"),
        ([sh(f"{TESTS} || true")], "none", "`|| true` hid its result"),
        ([sh(f"set -o pipefail; {TESTS} 2>&1 | tail -3")], "failed", "exit 1"),
        ([READ, FIX, RUN_TESTS, sh("git status")], "passed", "nothing changed"),
        ([READ, FIX, RUN_TESTS, sh(BREAK)], "stale", "before the last change"),
        ([READ, FIX, RUN_TESTS, use("write", path="x.py", content="")], "stale", "before the last change"),
        ([READ, FIX, sh(f"{TESTS} && {BREAK}")], "stale", "before the last change"),
        ([sh(f"echo 'def add(a, b): return a + b' > calc.py && {TESTS} > log.txt")], "passed", "nothing changed"),
        ([RUN_TESTS, sh("python3 -m py_compile calc.py")], "passed", f"Earlier, `{TESTS}` failed"),
        ([RUN_TESTS, sh(f"{TESTS} -ksomething; true"), sh("python3 -m py_compile calc.py")], "passed", "Earlier"),
        ([use("write", path="test.sh", content=BREAK), sh("sh test.sh")], "stale", "before the last change"),
        ([READ, FIX, sh("truncate -s 60000000 big"), RUN_TESTS, sh("echo >> big")], "stale", "before the last change"),
        ([sh(f"test -d venv || exit 0; {TESTS}")], "none", "an earlier `exit`"),
        ([sh(f"sleep 600; {TESTS}", background=True)], "none", "did not finish"),
    ],
)
def test_verified_comes_from_what_ran(user, steps, verified, words):
    user.model(*steps, "All tests pass.")
    ran = user.run()
    assert ran["verified"] == verified
    assert words in ran["verification"]


def test_a_run_of_no_tests_is_no_pass(user):
    user.model(sh(f"{TESTS} discover -p 'none*'"), "All tests pass.")
    assert user.run()["verified"] != "passed"


def test_a_change_while_a_background_check_runs_makes_it_stale(user):
    user.put(".gitignore", "go\n")
    user.put("test.sh", "while [ ! -e go ]; do sleep 0.02; done\n")
    wait = use("jobs", action="wait", job=1)
    user.model(sh("sh test.sh", background=True), READ, FIX, sh("touch go"), wait, "Done.")
    assert user.run()["verified"] == "stale"


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q", ".venv/bin/python -m pytest tests/x.py", "python3.12 -W error -m unittest -v", "python test_x.py",
        "cd api && go test ./...", "CI=1 timeout 60 npm test", "npm run test:unit", "pnpm lint", "npx tsc --noEmit",
        "uv run --with pytest pytest", "poetry run mypy .", "cargo +nightly clippy", "make", "make -C src check",
        "./gradlew build", "bash scripts/test.sh", "./run_tests.sh", "ruff check .", "black --check .", "node --test",
        "pytest && echo fine", "pytest || exit 1", "set -e; pytest; echo fine", "set -euo pipefail\npytest | tail",
        "bash -c 'pytest -q'", "(cd x; pytest)", "pytest > log 2>&1", "cat data | pytest", "python manage.py test",
        "bundle exec rspec", "pytest  # all of them", "pytest; exit $?", "time pytest",
    ],
)  # fmt: skip
def test_these_are_checks_whose_exit_status_counts(command):
    assert check_in(command).hidden_by == ""


@pytest.mark.parametrize(
    "command",
    [
        "pytest | tail", "pytest |& tee log", "pytest || true", "pytest || echo failed", "pytest; echo $?", "pytest &",
        "pytest\nls", "! pytest", "if pytest; then echo y; fi", "echo $(pytest)", "x=$(pytest)", "true || pytest",
        "bash -c 'pytest || :'", "(pytest; true)", "for n in 1 2; do pytest; done", "cd x && pytest 2>&1 | head",
        "set -e; pytest && echo y; echo z", "set -o pipefail; set +o pipefail; pytest | cat", "pytest | cat; mypy .",
        "set -o pipefail; bash -c 'pytest | cat'", "pytest || exit 0", "set -o pipefail; pytest | tail || true",
    ],
)  # fmt: skip
def test_these_hide_the_result(command):
    assert check_in(command).hidden_by


@pytest.mark.parametrize(
    "command",
    [
        "ls tests", "echo pytest", "cat test_x.py", "grep -r pytest .", "pip install pytest", "npm install jest",
        "pytest --version", "pytest --collect-only", "make clean-build", "make -n test", "ruff format .", "test -f x",
        "python -c 'import pytest'", "python app.py test", "command -v pytest", "git commit -m 'pytest'", "cargo run",
        "uv run --with pytest python app.py", "f() { pytest; }", "/usr/bin/test -f x", "cat <<EOF\npytest\nEOF",
        "python -m pip install build", "uv pip install pytest", "", "'",
    ],
)  # fmt: skip
def test_these_are_no_checks(command):
    assert check_in(command) is None
