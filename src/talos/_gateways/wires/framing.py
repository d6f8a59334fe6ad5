"""Cuts a streamed body into its JSON events."""


class Lines:
    """One JSON event a line."""

    def __init__(self) -> None:
        self._line: list[bytes] = []

    def feed(self, piece: bytes) -> list[bytes]:
        self._line.append(piece)
        if b"\n" not in piece:
            return []
        *lines, rest = b"".join(self._line).split(b"\n")
        self._line = [rest]
        return [line for line in lines if line.strip()]

    def finish(self) -> list[bytes]:
        return self.feed(b"\n")


class Events:
    """Reads server-sent events, and also one JSON document from a server that does not stream."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._other: list[bytes] = []
        self._streamed = False

    def feed(self, piece: bytes) -> list[bytes]:
        self._line.append(piece)
        if b"\n" not in piece:
            return []
        # Only LF ends a line: U+2028 may stand raw inside JSON.
        data = b"".join(self._line)
        whole, _, rest = data.rpartition(b"\n\n")
        blocks = whole.split(b"\n\ndata: ")
        # The usual form, one line an event, needs no look at each line.
        if (
            not self._data
            and whole.startswith(b"data: {")
            and whole.count(b"\n") == 2 * len(blocks) - 2
            and b"\r" not in whole
        ):
            blocks[0], self._line, self._streamed = blocks[0][6:], [], True
            return [*filter(None, map(bytes.strip, blocks)), *self.feed(rest)]
        *lines, rest = data.split(b"\n")
        self._line = [rest]
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._streamed = True
                # Some servers leave out the blank line between events.
                if self._data and line[5:].lstrip().startswith((b'{"', b"[DONE]")) and self._data[-1].endswith(b"}"):
                    events.append(self._take())
                self._data.append(line[5:].strip())
            elif not line.strip():
                if self._data:
                    events.append(self._take())
            elif not self._streamed and not line.startswith((b":", b"event:", b"id:", b"retry:")):
                self._other.append(line)
        return [event for event in events if event]

    def finish(self) -> list[bytes]:
        events = self.feed(b"\n\n")
        return events if self._streamed or not self._other else [b"\n".join(self._other)]

    def _take(self) -> bytes:
        data, self._data = b"\n".join(self._data), []
        return data
