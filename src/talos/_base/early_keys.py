"""Paints the prompt and keeps what is typed while the chat loads. It imports only what Python has built in."""

import _thread
import os
import sys
import time

_launched = time.monotonic()
_typed = bytearray()
_running: list[tuple[list[object], int, "_thread.LockType"]] = []


def start() -> None:
    import termios

    os.write(1, "› ".encode())
    before = termios.tcgetattr(0)
    during = termios.tcgetattr(0)
    during[0] &= ~termios.ICRNL
    during[3] &= ~(termios.ECHO | termios.ICANON)
    during[6][termios.VMIN], during[6][termios.VTIME] = 1, 0
    termios.tcsetattr(0, termios.TCSANOW, during)
    waking, wake = os.pipe()
    (done := _thread.allocate_lock()).acquire()
    _running.append((before, wake, done))
    _thread.start_new_thread(_echo, (waking, done))


def _echo(waking: int, done: "_thread.LockType") -> None:
    import select

    try:
        while waking not in select.select([0, waking], [], [])[0] and (keys := os.read(0, 1 << 16)):
            _typed.extend(keys)
            text = _typed.decode(errors="ignore")
            if text.isprintable() and len(text) < 30:  # Anything else is for the real editor to make sense of.
                os.write(1, f"\r› {text}".encode())
    except OSError:
        pass
    finally:
        os.close(waking)
        done.release()


def stop() -> None:
    """Gives the terminal back, before anything else writes to it or reads from it."""
    if _running:
        import termios

        before, wake, done = _running.pop()
        os.close(wake)
        done.acquire()
        try:
            termios.tcsetattr(0, termios.TCSANOW, before)  # type: ignore[arg-type]
            os.write(1, b"\r\x1b[K")
        except (OSError, termios.error):
            pass


def painted() -> bool:
    return bool(_running)


def take() -> bytes:
    stop()
    typed = bytes(_typed)
    _typed.clear()
    return typed


def seconds_since_start() -> float:
    """Of the process, so Python's own start counts. The kernel keeps that to a hundredth of a second."""
    if sys.platform == "linux":
        try:
            with open("/proc/self/stat", "rb") as file:
                ticks = int(file.read().rpartition(b")")[2].split()[19])
            return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
        except (OSError, ValueError, IndexError):
            pass
    return time.monotonic() - _launched
