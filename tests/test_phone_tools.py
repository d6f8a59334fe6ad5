"""The file and shell tools on a phone, through the real adb and adbd."""

import pytest

pytestmark = [pytest.mark.phone, pytest.mark.peer]


def test_the_test_phone_has_only_toybox_and_mksh_and_is_shut_in(phone):
    (phone.workspace / "here").touch()
    said = phone.adb("shell", "echo $PATH ${KSH_VERSION%% *}; ls /data/local/tmp/talos; ls /usr/bin 2>/dev/null")
    assert said.split() == ["/system/bin", "@(#)MIRBSD", "here"]
    assert phone.adb("shell", "grep -o '^ *[a-z0-9]*:' /proc/net/dev").split() == ["lo:"]
    assert phone.adb("shell", "grep Seccomp: /proc/$PPID/status").split() == ["Seccomp:", "2"]
    assert phone.processes() == []
    phone.disconnect()
    assert "no devices" in phone.adb("shell", "true")
    phone.reconnect()
    phone.break_shell()
    assert "failed" in phone.adb("shell", "true")
