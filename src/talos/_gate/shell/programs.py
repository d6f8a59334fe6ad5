"""Kinds of program that more than one part of the gate must know."""

from talos._base import patterns

SHELLS = frozenset("sh bash dash zsh ksh ash mksh fish csh tcsh".split())
INTERPRETER = patterns.pattern(
    r"(python|pypy|perl|ruby|php|lua)[\d.]*|node|deno|bun|[gm]?awk|sed|sqlite3|osascript|pwsh|[Rr]script|py"
)
DOWNLOADERS = frozenset("curl wget fetch http https xh aria2c lynx w3m".split())
# These run the command that follows their own options.
LAUNCHERS = frozenset(
    """env time nice command builtin timeout stdbuf nohup xargs sudo doas su pkexec runuser exec setsid ionice chrt
    taskset flock watch strace ltrace script busybox toybox chroot nsenter unshare parallel xvfb-run caffeinate ssh
    coproc tmux screen systemd-run""".split()
)
