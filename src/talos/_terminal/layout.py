"""How the live area is stacked."""

from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.widgets import SearchToolbar

from talos._terminal import live

Rows = Callable[[], list[live.Row]]


def layout(draft: Buffer, above: Rows, status: Rows, width: Callable[[], int]) -> Layout:
    def window(rows: Rows) -> Window:
        return Window(FormattedTextControl(lambda: live.fitted(rows(), width())), dont_extend_height=True)

    search = SearchToolbar(ignore_case=True, backward_search_prompt="  search: ")
    editor = Window(
        BufferControl(draft, search_buffer_control=search.control, preview_search=True),
        height=Dimension(max=10),
        dont_extend_height=True,
        wrap_lines=True,
        get_line_prefix=lambda line, wrap: [("class:accent bold", "  " if line or wrap else "› ")],
    )
    menu = ConditionalContainer(CompletionsMenu(max_height=8), Condition(lambda: width() > 30))
    below = ConditionalContainer(window(status), ~has_completions)
    return Layout(HSplit([window(above), editor, search, menu, below], window_too_small=Window()), editor)
