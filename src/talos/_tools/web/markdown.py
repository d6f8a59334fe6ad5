"""HTML as Markdown, with nothing left out."""

import re
from typing import Any, TypeAlias

from talos._base.words import fence_for

Element: TypeAlias = Any  # lxml comes without types.
_BLOCKS = set(
    "address article aside body caption center dd details div dl fieldset figcaption figure footer form header hr "
    "legend main nav noscript p section summary table td th tr".split()
)
_EMPHASIS = {"b": "**", "strong": "**", "em": "*", "i": "*", "del": "~~", "s": "~~"}
# No page holds these, as control characters are taken out first. They keep code and indents from being tidied.
_SPACE, _BREAK = "\x01", "\x02"
_MOST_COLUMNS = 50
_MOST_INDENTS = 8


def markdown(element: Element) -> str:
    return _tidy(_render(element)).replace(_SPACE, " ").replace(_BREAK, "\n")


def is_data_table(table: Element) -> bool:
    """Otherwise it only lays the page out."""
    return bool(table.xpath(".//tr[*[2]]")) and not table.xpath(".//table|.//pre|.//h1|.//h2|.//h3")


def _render(element: Element) -> str:
    tag = element.tag
    if tag == "pre":
        return _code_block(element)
    if tag == "table" and is_data_table(element):
        return _table(element)
    if tag in ("ul", "ol", "menu"):
        return _list(element)
    if tag in ("code", "kbd", "samp", "tt") and not element.xpath(".//pre|.//a"):
        return _code(element.text_content())
    if tag == "img":
        words = _line(element.get("alt", ""))
        return f"![{words}]({element.get('src')})" if words and element.get("src") else words
    inner = _inner(element)
    if tag == "br":
        return f"\n{inner}"
    if tag == "a" and element.get("href") and _BREAK not in inner:
        return _wrapped(inner, "[", f"]({element.get('href')})")
    if tag in _EMPHASIS and "\n" not in inner:
        return _wrapped(inner, _EMPHASIS[tag], _EMPHASIS[tag])
    if tag in ("sup", "sub") and "\n" not in inner and not element.xpath(".//a"):  # Or ten to the sixth would be 106.
        return _wrapped(inner, f"<{tag}>", f"</{tag}>")
    if tag in ("h1", "h2", "h3", "h4", "h5", "h6") and inner.strip():
        return f"\n\n{'#' * int(tag[1])} {_line(inner)}\n\n"
    if tag == "blockquote":
        return "\n\n> " + _indented(_tidy(inner), "> ", element) + "\n\n"
    if tag in ("dt", "li"):
        return f"\n\n{inner}\n"
    return f"\n\n{inner}\n\n" if tag in _BLOCKS else inner


def _inner(element: Element) -> str:
    return _spaced(element.text) + "".join([_render(child) + _spaced(child.tail) for child in element])


def _wrapped(inner: str, before: str, after: str) -> str:
    if not (words := _line(inner)):
        return inner
    start, end = inner[: len(inner) - len(inner.lstrip())], inner[len(inner.rstrip()) :]
    return f"{start}{before}{words}{after}{end}"


def _code(text: str) -> str:
    return _wrapped(_spaced(text), *(("`` ", " ``") if "`" in text else ("`", "`")))


def _code_block(element: Element) -> str:
    links = element.xpath(".//a[@href]")
    if links and element.xpath("not(ancestor::code or .//code or .//span or @class)"):  # A server's list of files.
        for link in links:
            link.text = f"[{link.text_content()}]({link.get('href')})"
            del link[:]
        return "\n\n" + _verbatim(element.text_content().strip("\n")) + "\n\n"
    for line in element.xpath(".//br|.//div[not(.//div or .//br)]|code[following-sibling::node()[1][self::code]]"):
        if line.tag == "br" or not (line.text_content().endswith("\n") or (line.tail or "").startswith("\n")):
            line.tail = "\n" + (line.tail or "")
    for button in element.xpath(".//button"):
        button.drop_tree()
    code = element.text_content().replace("\r\n", "\n").strip("\n").rstrip()
    classes = " ".join(element.xpath("@class|code/@class|../@class|../../@class"))
    language = re.search(r"\b(?:language|lang|highlight(?:-source)?)-(?!default|none)([\w+#]+)", classes)
    fence = fence_for(code)
    return "\n\n" + _verbatim(f"{fence}{language[1] if language else ''}\n{code}\n{fence}") + "\n\n" if code else ""


def _list(element: Element) -> str:
    start = element.get("start", "")
    number, items = int(start) if start.isdecimal() and len(start) < 10 else 1, [_spaced(element.text)]
    for child in element:
        if child.tag != "li":
            items.append(_tidy(_render(child)))
        elif text := _tidy(_inner(child)).replace("\n\n", "\n"):
            mark, number = f"{number}. " if element.tag == "ol" else "- ", number + 1
            items.append(mark + _indented(text, _SPACE * len(mark), element))
        items.append(_spaced(child.tail))
    return "\n\n" + "\n".join(item for item in items if item.strip()) + "\n\n"


def _table(table: Element) -> str:
    rows: list[list[str]] = []
    spanned: dict[int, int] = {}  # For a column, the last row that a cell above reaches.
    for number, row in enumerate(table.iter("tr")):
        cells: list[str] = []
        for cell in row.xpath("td|th"):
            while spanned.get(len(cells), -1) >= number:
                cells.append("")
            for text in [_line(_inner(cell)).replace("|", r"\|")] + [""] * (_span(cell, "colspan") - 1):
                spanned[len(cells)] = number + _span(cell, "rowspan") - 1
                cells.append(text)
        rows.append(cells)
    width = max(map(len, rows))
    rows[:1] = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width]
    caption = "".join(map(_render, table.xpath("caption")))
    return f"{caption}\n\n" + "\n".join(f"| {' | '.join(cells)} |" for cells in rows if cells) + "\n\n"


def _span(cell: Element, name: str) -> int:
    value = cell.get(name, "")
    return max(1, min(int(value[:4]), _MOST_COLUMNS)) if value.isdecimal() else 1


def _indented(text: str, indent: str, element: Element) -> str:
    if element.xpath("count(ancestor::li|ancestor::blockquote)") >= _MOST_INDENTS:
        return text
    return text.replace("\n", f"\n{indent}").replace(_BREAK, _BREAK + indent)


def _verbatim(text: str) -> str:
    return text.replace(" ", _SPACE).replace("\n", _BREAK)


def _spaced(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")


def _line(text: str) -> str:
    return " ".join(text.split())


def _tidy(text: str) -> str:
    lines = (re.sub(" +", " ", line).strip(" ") for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
