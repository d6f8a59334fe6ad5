"""A page's main text. Trafilatura finds it, and where that would lose too much the page is given whole."""

import contextlib
import copy
import re
from collections import Counter
from urllib.parse import urljoin

from lxml import etree, html  # type: ignore[import-untyped]

from talos._base.words import shorten
from talos._tools.web.markdown import Element, is_data_table, markdown

_SHORT = 1000  # Characters. So little text has nothing worth leaving out.
_MOST_ELEMENTS = 30_000  # With more, extraction takes many seconds.
_UNSEEN = (
    "//head|//title|//script|//style|//template|//svg|//iframe|//object|//select|//datalist"
    "|//body//*[@aria-hidden='true'][self::a or self::span or self::i]"
    "|//a[contains(@class, 'headerlink') or normalize-space()='#' or normalize-space()='¶']"
)
_AROUND = (
    ".//nav|.//*[@role='navigation' or @role='banner' or @role='contentinfo' or @role='search']"
    "|.//*[self::footer or self::aside][not(ancestor::main or ancestor::article or ancestor::section)]"
)
_OF_THE_HEAD = " or ".join(f"self::{tag}" for tag in "title meta link base style script noscript template".split())
_MARK = "TalosKeptBlock"


def page_text(source: str, url: str) -> str:
    source = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", source)
    # A browser also shows what stands after the end.
    source = re.sub(r"(?i)</(?:body|html)\s*>", "", source)
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        root = html.document_fromstring(source.encode(errors="replace"), parser)
    except etree.ParserError:
        return "(This page has no text.)"
    title = shorten(root.xpath("string((//title[not(ancestor::svg)])[1])"), 300)
    base = _absolute(root.xpath("string(//base/@href)"), url) or url
    scripted, notes = bool(root.xpath("//script[not(contains(@type, 'json'))]")), _leads(root, base)
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        notes.append("[The rest of this page is nested too deeply to be read.]")
    _clean(root, base)
    text = _main_text(root)
    asks = len(text) < _SHORT and re.search(r"(?i)(enable|requires?|needs?|turn on) javascript", text)
    if asks or (scripted and not notes and len(re.sub(r"\]\(\S*\)|\W", "", text)) < 25):
        notes.append("[This page seems to need JavaScript, which fetch does not run. A browser may show more.]")
    heading = [f"Title: {title}"] if title and text.partition("\n")[0].lstrip("# ") != title else []
    return "\n\n".join([*heading, text or "(This page has no text.)", *notes])


def _leads(root: Element, base: str) -> list[str]:
    """Where a browser would go by itself."""
    refreshes = root.xpath("//meta[translate(@http-equiv, 'REFSH', 'refsh')='refresh']/@content")
    targets = [("sends browsers on to", one) for text in refreshes for one in re.findall(r"(?i)url\s*=(.+)", text)]
    targets += [("has a frame with", one) for one in root.xpath("//frame/@src")]
    return [f"[This page {how} {to}]" for how, one in targets[:10] if (to := _absolute(one.strip("'\" "), base))]


def _clean(root: Element, base: str) -> None:
    # With no <body>, the parser leaves newer tags such as <main> in the head. A browser starts the body there.
    if strays := root.xpath(f"/html/head/*[not({_OF_THE_HEAD})]"):
        body = root.find("body")
        (etree.SubElement(root, "body") if body is None else body)[:0] = strays
    for element in root.xpath(_UNSEEN):
        element.drop_tree()
    for element in root.xpath("//a[@href]|//img[@src]"):
        name = "href" if element.tag == "a" else "src"
        if target := _absolute(element.attrib.pop(name), base):
            element.set(name, target)
    for link in root.xpath("//a[not(@href)]"):
        link.tag = "span"


def _absolute(link: str, base: str) -> str:
    """Nothing for what cannot be fetched or is this very page."""
    with contextlib.suppress(ValueError):
        if link.strip()[:1] not in ("", "#") and re.match(r"(?i)https?:|mailto:", url := urljoin(base, link.strip())):
            return re.sub(r"[\s()<>]", lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), url)
    return ""


def _main_text(root: Element) -> str:
    mains = root.xpath("//main|//*[@role='main']")
    region = copy.deepcopy(max(mains, key=_length) if mains and max(map(_length, mains)) > 100 else root)
    for element in region.xpath(_AROUND):
        element.drop_tree()
    if _length(region) < min(200, _length(root) / 2):  # The navigation is all there is, as on an index.
        return markdown(root)
    if _length(region) < _SHORT or region.xpath("count(.//*)") > _MOST_ELEMENTS:
        return markdown(region)
    return _extracted(copy.deepcopy(region)) or markdown(region)


def _extracted(region: Element) -> str:
    import trafilatura

    # It drops code's empty lines and flattens blocks in lists, so code and tables go round it.
    kept: list[str] = []
    for block in region.xpath(".//pre|.//table"):
        if region in block.iterancestors() and (block.tag == "pre" or is_data_table(block)):
            stand_in = html.Element("p")
            stand_in.text, stand_in.tail = f"{_MARK}{len(kept)}x", block.tail
            kept.append(markdown(block))
            block.getparent().replace(block, stand_in)
    page = region
    if region.tag != "html":
        (page := html.document_fromstring("<html><body></body></html>")).body.append(region)
    try:
        text = trafilatura.extract(
            copy.deepcopy(page), output_format="markdown", include_links=True, favor_recall=True, fast=True
        )
    except Exception:  # The page is then given whole.
        return ""
    if not text or ("](" not in text and region.xpath(".//p//a")):  # Its last resort is bare text.
        return ""
    if _gutted(region, text) or re.findall(rf"{_MARK}(\d+)x", text) != list(map(str, range(len(kept)))):
        return ""
    return re.sub(rf"\s*{_MARK}(\d+)x\s*", lambda found: f"\n\n{kept[int(found[1])]}\n\n", text).strip()


def _gutted(region: Element, text: str) -> bool:
    """Extraction is made for articles. On an index or a reference it takes the content for clutter."""
    have = _words(re.sub(r"\]\(\S*\)|\\", "", text))
    for path, least in (
        (".//text()", 0.6),
        (".//text()[not(ancestor::a)]", 0.85),
        (".//text()[ancestor::h1 or ancestor::dt or ancestor::code]", 0.97),
    ):
        wanted = _words(" ".join(region.xpath(path)))
        if (wanted & have).total() < least * wanted.total():
            return True
    links = region.xpath(".//a[normalize-space()]")
    return sum(map(_length, links)) > _length(region) / 4 and text.count("](") < 0.8 * len(links)


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text))


def _length(element: Element) -> int:
    return len(" ".join(element.text_content().split()))
