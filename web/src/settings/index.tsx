import "./settings.css";
import type { ComponentType } from "preact";
import { useState } from "preact/hooks";
import { Cloud } from "./cloud";
import { Gateways } from "./Gateways";
import { General } from "./General";
import { Mcp } from "./Mcp";
import { Memory } from "./Memory";
import { type PageProps, usePage } from "./parts";
import { Phone } from "./Phone";
import { Plugins } from "./Plugins";
import { Privacy } from "./Privacy";
import { Rules } from "./Rules";
import { Schedules } from "./Schedules";
import { Skills } from "./Skills";
import { Tools } from "./Tools";
import { Wallet } from "./wallet";

export { FirstRun } from "./FirstRun";

interface Entry {
  title: string;
  about: string;
  Page: ComponentType<PageProps>;
  perProject?: true;
}

/** One entry adds a page, at `#/settings/KEY`. */
const PAGES = {
  general: { title: "General", about: "How new sessions start.", Page: General },
  gateways: { title: "Gateways and keys", about: "A gateway is an account or a server that offers models.", Page: Gateways },
  rules: { title: "Rules", about: "What is allowed or denied without asking. A change reaches running sessions too.", Page: Rules, perProject: true },
  tools: { title: "Tools", about: "The model never sees a tool that is off.", Page: Tools },
  mcp: { title: "MCP", about: "Servers that bring further tools. They are tried each time you open this page.", Page: Mcp },
  skills: { title: "Skills", about: "Instructions that the model reads when a task calls for them.", Page: Skills, perProject: true },
  plugins: { title: "Plugins", about: "Bundles of skills, hooks, servers and tools. You see what one would run before it can.", Page: Plugins },
  memory: { title: "Memory", about: "What the model is told at the start of each session.", Page: Memory, perProject: true },
  wallet: { title: "Wallet", about: "The agent's own money, for sites that charge by x402. A change reaches running sessions too.", Page: Wallet },
  schedules: { title: "Schedules", about: "Prompts that run by themselves, each time in a new session.", Page: Schedules },
  cloud: { title: "Cloud", about: "Work on your talos-cloud server, which goes on while this computer is off.", Page: Cloud },
  phone: { title: "Phone control", about: "Code runs its commands on an Android phone, through wireless debugging.", Page: Phone },
  privacy: { title: "Privacy", about: "Talos has no telemetry and no account. Logs and crash reports stay on this computer.", Page: Privacy },
} satisfies Record<string, Entry>;

/** Fills the `<main>` beside the session list, and scrolls itself. `path` is what follows `#/settings/`. */
export function Settings({ path }: { path: string[] }) {
  const entries: [string, Entry][] = Object.entries(PAGES);
  const [key, { title, about, Page, perProject }] = entries.find(([key]) => key === path[0]) ?? ["general", PAGES.general as Entry];
  const projects = usePage<string[]>("/api/settings/projects").data ?? [];
  const [folder, setFolder] = useState("");
  return (
    <div class="settings">
      <div class="settings-frame">
        <nav aria-label="Settings pages">
          {entries.map(([one, entry]) => <a key={one} href={`#/settings/${one}`} aria-current={one === key ? "page" : undefined}>{entry.title}</a>)}
        </nav>
        <div class="settings-scroll" key={key}>
          <div class="settings-page">
            <header>
              <h1>{title}</h1>
              <p class="muted">{about}</p>
            </header>
            {perProject && (
              <label class="row">
                <span class="muted small">Project</span>
                <select value={folder || projects[0]} onChange={(event) => setFolder(event.currentTarget.value)}>
                  {projects.map((one) => <option key={one} value={one}>{`${one.split("/").pop()} (${one})`}</option>)}
                </select>
              </label>
            )}
            <Page project={`folder=${encodeURIComponent(folder)}`} />
          </div>
        </div>
      </div>
    </div>
  );
}
