"""`talos completions`: scripts made from the real parser, so that they keep up with it."""

import argparse
import shlex
from typing import NamedTuple

from talos._cli import run
from talos._cli.arguments import Parser
from talos._cli.main import SUBCOMMANDS
from talos._protocol.effects import MODES
from talos._protocol.model import EFFORTS

# A test holds these against each command's help.
SECOND_WORDS = {
    "models": "pull remove login logout --json",
    "workflow": "run list resume",
    "serve": "status token unpair install uninstall",
    "schedule": "add list remove run",
    "phone": "pair connect status --json",
    "gate": "check allow deny list remove",
    "mcp": "add list remove login logout",
    "skills": "list install on off remove",
    "plugins": "install list show update remove on off",
    "wallet": "create import phrase address balance send addresses policy pause resume chains ledger --json",
    "login": "--gateway --no-browser",
    "credit": "top-up pay stake unstake stakes link burn --now --json",
    "cloud": "service app list show logs patch stop start delete secret token --repo --wait",
    "team": "install share unshare --json",
    "import": "--all --from --only --json",
    "sessions": "list search show rename export delete",
    "config": "path get set unset",
    "setup": "--name --model --surface",
    "doctor": "--json",
    "update": "--add",
    "uninstall": "--yes",
    "completions": "bash zsh fish",
}


class _Option(NamedTuple):
    flags: list[str]
    help: str
    takes_value: bool
    values: str


def main(words: list[str]) -> int:
    shells = {"bash": _bash, "zsh": _zsh, "fish": _fish}
    epilog = (
        'in ~/.bashrc:    eval "$(talos completions bash)"\n'
        'in ~/.zshrc:     eval "$(talos completions zsh)"    (after compinit)\n'
        "in config.fish:  talos completions fish | source"
    )
    parser = Parser("talos completions", "Print completions for a shell.", epilog=epilog)
    parser.add_argument("shell", choices=tuple(shells))
    print(shells[parser.parse_args(words).shell](_options()))
    return 0


def _options() -> list[_Option]:
    checked_later: dict[str, tuple[str, ...]] = {"mode": MODES, "effort": EFFORTS}
    return [
        _Option(
            list(action.option_strings),
            action.help or "",
            action.nargs != 0,
            " ".join(action.choices or checked_later.get(action.dest, ())),
        )
        for action in run.parser()._actions
        if action.option_strings and action.help != argparse.SUPPRESS
    ]


def _second_words() -> dict[str, str]:
    return {name: f"{SECOND_WORDS.get(name, '')} --help".strip() for name in SUBCOMMANDS}


def _bash(options: list[_Option]) -> str:
    values = "\n".join(f"        {'|'.join(one.flags)}) words='{one.values}' ;;" for one in options if one.takes_value)
    second = "\n".join(
        f"            {name}) ((COMP_CWORD == 2)) && words='{words}' ;;" for name, words in _second_words().items()
    )
    return f"""\
_talos() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} words=
    # Bash splits --mode=plan at the equals sign.
    [[ $before == = ]] && before=${{COMP_WORDS[COMP_CWORD-2]}}
    [[ $word == = ]] && word=
    case $before in
{values}
        *) case $( ((COMP_CWORD > 1)) && echo "${{COMP_WORDS[1]}}") in
{second}
            *) if [[ $word == -* ]]; then words='{" ".join(flag for one in options for flag in one.flags)}'
               elif ((COMP_CWORD == 1)); then words='{" ".join(SUBCOMMANDS)}'; fi ;;
        esac ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _talos talos"""


def _zsh(options: list[_Option]) -> str:
    def spec(option: _Option, flag: str) -> str:
        explained = option.help.replace("\\", "\\\\").replace("]", "\\]")
        value = f":value:{f'({option.values})' if option.values else '_files'}" * option.takes_value
        return shlex.quote(f"{flag}{'=' * option.takes_value}[{explained}]{value}")

    commands = "\n        ".join(shlex.quote(f"{name}:{summary}") for name, summary in SUBCOMMANDS.items())
    second = "\n".join(
        f"        {name}) if ((CURRENT == 3)); then compadd -- {words}; else _files; fi; return ;;"
        for name, words in _second_words().items()
    )
    specs = " \\\n        ".join(spec(option, flag) for option in options for flag in option.flags)
    return f"""\
#compdef talos
_talos() {{
    local -a subcommands=(
        {commands}
    )
    if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
        _describe command subcommands
        return
    fi
    case $words[2] in
{second}
    esac
    _arguments \\
        {specs} \\
        '*:prompt:_files'
}}
if [[ $funcstack[1] == _talos ]]; then _talos "$@"; else compdef _talos talos; fi"""


def _fish(options: list[_Option]) -> str:
    def quoted(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    lines = [
        'function __talos_after; set -l words (commandline -opc); test "$words[2..-1]" = "$argv"; end',
        "function __talos_runs; set -l words (commandline -opc); "
        f'not contains -- "$words[2]" {" ".join(SUBCOMMANDS)}; end',
    ]
    for name, words in _second_words().items():
        lines.append(f"complete -c talos -f -n __talos_after -a {name} -d {quoted(SUBCOMMANDS[name])}")
        lines.append(f"complete -c talos -f -n '__talos_after {name}' -a '{words}'")
    for one in options:
        flags = " ".join(f"-l {flag[2:]}" if flag.startswith("--") else f"-s {flag[1:]}" for flag in one.flags)
        value = f" -x -a '{one.values}'" if one.values else " -r" * one.takes_value
        lines.append(f"complete -c talos -n __talos_runs {flags}{value} -d {quoted(one.help)}")
    return "\n".join(lines)
