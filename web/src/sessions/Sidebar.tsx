import { go } from "../route";
import { Icon, IconButton } from "../ui";
import { useWatched } from "../watched";
import type { SessionList } from "./list";
import { Sessions } from "./Sessions";

interface SidebarProps {
  list: SessionList;
  session: string;
  page: "chat" | "code" | "settings";
  onLeave: () => void; // The user is done with the list, which on a phone covers the page.
}

export function Sidebar({ list, session, page, onLeave }: SidebarProps) {
  useWatched(list);

  function clicked(event: MouseEvent) {
    const link = (event.target as Element).closest("a");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault(); // In an editor's web view, a link would leave the page.
    go(link.hash);
    onLeave();
  }

  return (
    <nav
      class="sidebar"
      aria-label="Sessions"
      onClick={clicked}
      onKeyDown={(event) => event.key === "Escape" && !(event.target as Element).closest("dialog") && onLeave()}
    >
      <div class="row brand">
        <span class="grow">Talos</span>
        <a class="button" href="#/">
          <Icon name="plus" />
          New
        </a>
        <IconButton icon="close" kind="quiet narrow" label="Close the list" onClick={onLeave} />
      </div>
      <label class="search">
        <Icon name="search" />
        <input
          type="search"
          aria-label="Search the sessions"
          placeholder="Search"
          value={list.search}
          onInput={(event) => list.find(event.currentTarget.value)}
        />
      </label>
      <Sessions list={list} session={session} none="No sessions yet." />
      <a class="button quiet to-settings" href="#/code" aria-current={page === "code" && "page"}>
        <Icon name="phone" />
        Code
      </a>
      <a class="button quiet to-settings" href="#/settings" aria-current={page === "settings" && "page"}>
        <Icon name="settings" />
        Settings
      </a>
    </nav>
  );
}
