// Made by scripts/web_types.py. Do not edit. Bytes travel as base64.

export type Event = SessionStarted | Configured | ModelChosen | ModeChosen | RunStarted | Steered | Noted | Notice | InstructionsRead | Replied | PicturesDropped | CardRaised | CardAnswered | CallStarted | CallEnded | TodoSet | FileSeen | FilesChanging | FilesUnchanged | CommandStarted | CommandEnded | JobEnded | Checkpointed | TreeSeen | RunEnded | UndoStarted | UndoEnded | Requested | ToolsChosen | EffortChosen | Spent | Compacted | WindowLearnt | NativesDropped | ChangedMeanwhile | Tainted | Queued | Titled | Rewound | UserRan | HelperStarted | Helped | WorktreeSettled | Reviewed | WorkflowInvited | WorkflowStarted | WorkflowAnswered | WorkflowLogged | WorkflowEnded | Paid | Heard | FileShared;

export type News = SessionStarted | Configured | ModelChosen | ModeChosen | RunStarted | Steered | Noted | Notice | InstructionsRead | Replied | PicturesDropped | CardRaised | CardAnswered | CallStarted | CallEnded | TodoSet | FileSeen | FilesChanging | FilesUnchanged | CommandStarted | CommandEnded | JobEnded | Checkpointed | TreeSeen | RunEnded | UndoStarted | UndoEnded | Requested | ToolsChosen | EffortChosen | Spent | Compacted | WindowLearnt | NativesDropped | ChangedMeanwhile | Tainted | Queued | Titled | Rewound | UserRan | HelperStarted | Helped | WorktreeSettled | Reviewed | WorkflowInvited | WorkflowStarted | WorkflowAnswered | WorkflowLogged | WorkflowEnded | Paid | Heard | FileShared | Delta | Told | Glance | Reported | BrowserFrame | EditorRequest;

export type Command = Prompt | Steer | Answer | Interrupt | Switch | Slash | Queue | Shell | Stop | BrowserWatch | BrowserControl | BrowserPoint | BrowserStep | BrowserMouse | BrowserWheel | BrowserKey | BrowserText | BrowserGo | BrowserDialog | EditorJoin | EditorFetched | EditorReply;

export type Effect = Read | Write | Delete | Run | Use | Pay;

export type Mode = "accept-edits" | "ask" | "auto" | "bypass" | "plan";

export type Effort = "default" | "high" | "low" | "max" | "medium" | "off" | "xhigh";

export interface Answer {
  type: "answer";
  card: string;
  choice: "always" | "deny" | "once";
  text?: string;
}

export interface BrowserControl {
  type: "browsercontrol";
  on?: boolean;
}

export interface BrowserDialog {
  type: "browserdialog";
  accept: boolean;
  text?: string | null;
}

export interface BrowserFrame {
  type: "browserframe";
  jpeg: string;
  width: number;
  height: number;
  url: string;
  dialog?: string;
  answer?: string | null;
  control?: "agent" | "other" | "you";
  waiting?: boolean;
  notice?: string;
  outline?: Outline | null;
}

export interface BrowserGo {
  type: "browsergo";
  where: "back" | "reload";
}

export interface BrowserKey {
  type: "browserkey";
  key: string;
  modifiers?: Array<"Alt" | "Control" | "Meta" | "Shift">;
}

export interface BrowserMouse {
  type: "browsermouse";
  action: "down" | "move" | "up";
  x: number;
  y: number;
  button?: "left" | "middle" | "none" | "right";
  clicks?: number;
  modifiers?: Array<"Alt" | "Control" | "Meta" | "Shift">;
}

export interface BrowserPoint {
  type: "browserpoint";
  x: number;
  y: number;
}

export interface BrowserStep {
  type: "browserstep";
  by?: -1 | 1;
}

export interface BrowserText {
  type: "browsertext";
  text: string;
}

export interface BrowserWatch {
  type: "browserwatch";
  on?: boolean;
}

export interface BrowserWheel {
  type: "browserwheel";
  x: number;
  y: number;
  right?: number;
  down?: number;
}

export interface Call {
  id: string;
  name: string;
  arguments: string;
}

export interface CallEnded {
  type: "call_ended";
  call: string;
  tool: string;
  outcome: "failed" | "interrupted" | "ok" | "refused";
  text: string;
  pictures?: Array<Picture>;
  reason?: string;
  words?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface CallStarted {
  type: "call_started";
  call: string;
  tool: string;
  words: string;
  reason: string;
  effects?: Array<Read | Write | Delete | Run | Use | Pay>;
  diff?: string;
  confinement?: Confinement | null;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface CardAnswered {
  type: "card_answered";
  card: string;
  choice: "always" | "deny" | "once" | "withdrawn";
  text?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface CardRaised {
  type: "card_raised";
  words: string;
  card?: string;
  call?: string;
  reason?: string;
  effects?: Array<Read | Write | Delete | Run | Use | Pay>;
  diff?: string;
  always?: Array<Rule>;
  options?: Array<string> | null;
  caution?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Change {
  path: string;
  before: Version | null;
  after: Version | null;
}

export interface ChangedMeanwhile {
  type: "changed_meanwhile";
  versions: Record<string, Version>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Changes {
  files?: Array<Change>;
  new_folders?: Array<string>;
  old_folders?: Array<string>;
}

export interface Checkpointed {
  type: "checkpointed";
  tree: string;
  extras: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Chore {
  id: string;
  text?: string;
  done?: number;
  total?: number;
  address?: string;
  result?: string | null;
  error?: string | null;
}

export interface CloudAccount {
  email: string;
  usd: string;
  plan: string;
  page: string;
}

export interface CloudDiff {
  diff: string;
  cut: boolean;
}

export interface CloudLog {
  text: string;
  after: number;
}

export interface CloudOffer {
  id: string;
  name: string;
  folder: string;
  model: string;
  inputs: string;
  price: string;
  replaces: boolean;
}

export interface CloudPage {
  folder: string;
  signed_out?: string;
  account?: CloudAccount | null;
  rows?: Array<CloudRow> | null;
  problem?: string;
}

export interface CloudRow {
  id: string;
  kind: string;
  name: string;
  state: string;
  note: string;
  memory_mb: number;
  usd_an_hour: string;
  usd: string;
  address: string | null;
  pull_request: string | null;
  report: string;
  has_patch: boolean;
}

export interface CloudWish {
  kind: "app" | "service" | "task";
  text: string;
  setup?: string;
  folder?: string;
  repository?: string;
  name?: string;
}

export interface CommandEnded {
  type: "command_ended";
  job: number;
  exit: number | null;
  last_lines?: string;
  lingers?: boolean;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface CommandStarted {
  type: "command_started";
  job: number;
  command: string;
  cwd: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Compacted {
  type: "compacted";
  before: number;
  after: number;
  keep: number;
  opening?: string;
  summary?: string;
  cap?: number | null;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Configured {
  type: "configured";
  system: string;
  tools: Array<ToolSpec>;
  instructions: Record<string, string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Confinement {
  network?: boolean;
  folders?: Array<string>;
}

export interface DefaultModel {
  model: string;
}

export interface Delete {
  kind: "delete";
  path: string;
}

export interface Delta {
  type: "delta";
  kind: "reasoning" | "restart" | "text";
  text?: string;
}

export interface DownloadWish {
  model?: string;
  server?: boolean;
}

export interface EditorFetched {
  type: "editorfetched";
  source: string;
}

export interface EditorJoin {
  type: "editorjoin";
  buffers?: boolean;
  servers?: Record<string, Record<string, unknown>>;
}

export interface EditorReply {
  type: "editorreply";
  number: number;
  text?: string | null;
}

export interface EditorRequest {
  type: "editorrequest";
  number: number;
  path: string;
  text?: string | null;
}

export interface EffortChosen {
  type: "effort_chosen";
  effort: "default" | "high" | "low" | "max" | "medium" | "off" | "xhigh";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface File {
  name: string;
  data: string;
}

export interface FileSeen {
  type: "file_seen";
  path: string;
  blob: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface FileShared {
  type: "file_shared";
  name: string;
  blob: string;
  medium?: "file" | "picture" | "voice";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface FilesChanging {
  type: "files_changing";
  changes: Changes;
  last_touched: Record<string, number>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface FilesUnchanged {
  type: "files_unchanged";
  paths: Array<string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Folder {
  path: string;
  folders: Array<string>;
}

export interface GatewayChange {
  base_url?: string | null;
  key?: string | null;
  context_window?: number | null;
  fallback?: string | null;
}

export interface GatewayRow {
  name: string;
  kind?: string;
  address?: string;
  access?: string;
  problem?: string;
  takes_key?: boolean;
  has_key?: boolean;
  removable?: boolean;
  context_window?: number | null;
  fallback?: string;
}

export interface GatewaysPage {
  model: string;
  gateways: Array<GatewayRow>;
}

export interface GeneralChange {
  mode?: string | null;
  effort?: string | null;
  review?: boolean | null;
  surface?: "both" | "terminal" | "window" | null;
}

export interface GeneralPage {
  mode: string;
  effort: string;
  review: boolean;
  surface: "both" | "terminal" | "window";
  path: string;
  warnings: Array<string>;
}

export interface Glance {
  type: "glance";
  session: string;
  cwd: string;
  model: string;
  mode: "accept-edits" | "ask" | "auto" | "bypass" | "plan";
  effort: string;
  tokens: number;
  window: number;
  price: string;
  busy: boolean;
  viewers: number;
  private: boolean;
  todo: Array<Todo>;
  queue: Array<string>;
  commands?: Record<string, string>;
  helpers?: Array<Helper>;
  jobs?: Array<Job>;
  title?: string;
  browsing?: boolean;
  unapplied?: Array<Helper>;
  on?: "" | "phone";
}

export interface Greeting {
  run: string;
  proof: string;
}

export interface Heard {
  type: "heard";
  key: string;
  via?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Helped {
  type: "helped";
  event: SessionStarted | Configured | ModelChosen | ModeChosen | RunStarted | Steered | Noted | Notice | InstructionsRead | Replied | PicturesDropped | CardRaised | CardAnswered | CallStarted | CallEnded | TodoSet | FileSeen | FilesChanging | FilesUnchanged | CommandStarted | CommandEnded | JobEnded | Checkpointed | TreeSeen | RunEnded | UndoStarted | UndoEnded | Requested | ToolsChosen | EffortChosen | Spent | Compacted | WindowLearnt | NativesDropped | ChangedMeanwhile | Tainted | Queued | Titled | Rewound | UserRan | HelperStarted | Helped | WorktreeSettled | Reviewed | WorkflowInvited | WorkflowStarted | WorkflowAnswered | WorkflowLogged | WorkflowEnded | Paid | Heard | FileShared;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Helper {
  number: number;
  name: string;
  parent?: number;
  state?: "queued" | "running" | "done" | "error" | "interrupted" | "limit";
  activity?: string;
  unapplied?: string;
}

export interface HelperStarted {
  type: "helper_started";
  number: number;
  call: string;
  name: string;
  role?: "helper" | "reviewer" | "tester";
  model?: string;
  worktree?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface InstructionsRead {
  type: "instructions_read";
  path: string;
  hash: string;
  text: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Interrupt {
  type: "interrupt";
  helper?: number;
}

export interface Job {
  number: number;
  command: string;
  status: string;
}

export interface JobEnded {
  type: "job_ended";
  job: number;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Kept {
  text: string;
}

export interface LastingSecret {
  secret: string;
}

export interface LedgerPage {
  rows: Array<LedgerRow>;
  size: number;
  total: number;
  unconfirmed: number;
  sessions: Array<[string, string]>;
}

export interface LedgerRow {
  id: string;
  at: number;
  state: "expired" | "failed" | "paid" | "released" | "reserved" | "unknown";
  by_person: boolean;
  payee: string;
  amount: string;
  dollars: string;
  network: string;
  session: string;
  transaction: string;
  link: string;
}

export interface Listed {
  id: string;
  title: string;
  state: "error" | "idle" | "interrupted" | "running" | "waiting";
  model: string;
  cwd: string;
  updated: string;
  on: "" | "phone";
  group: string;
}

export interface LocalDownload {
  name: string;
  size: string;
  best: boolean;
}

export interface MemoryEdit {
  scope: "agent" | "project" | "user";
  before: string;
  text: string;
}

export interface MemoryFile {
  scope: "agent" | "project" | "user";
  path: string;
  text: string;
  most: number;
}

export interface ModeChosen {
  type: "mode_chosen";
  mode: "accept-edits" | "ask" | "auto" | "bypass" | "plan";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface ModelChosen {
  type: "model_chosen";
  model: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface ModelDraft {
  gateway: string;
  model?: string;
  key?: string;
  base_url?: string;
}

export interface ModelMenu {
  models: Array<string>;
  default: string;
  problem: string;
  needs_server: boolean;
}

export interface ModelTrial {
  reply: string;
  cost: string;
}

export interface NamedSwitch {
  name: string;
  on: boolean;
}

export interface NativesDropped {
  type: "natives_dropped";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface NewRule {
  verdict: "allow" | "deny";
  kind: "delete" | "read" | "run" | "use" | "write";
  text: string;
  everywhere?: boolean;
  network?: boolean;
  unconfined?: boolean;
  folders?: Array<string>;
}

export interface NewServer {
  name: string;
  target: string;
  pairs?: string;
}

export interface Noted {
  type: "noted";
  text: string;
  topic?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Notice {
  type: "notice";
  text: string;
  lasting?: boolean;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Outline {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Page {
  type: "page";
  news: Array<SessionStarted | Configured | ModelChosen | ModeChosen | RunStarted | Steered | Noted | Notice | InstructionsRead | Replied | PicturesDropped | CardRaised | CardAnswered | CallStarted | CallEnded | TodoSet | FileSeen | FilesChanging | FilesUnchanged | CommandStarted | CommandEnded | JobEnded | Checkpointed | TreeSeen | RunEnded | UndoStarted | UndoEnded | Requested | ToolsChosen | EffortChosen | Spent | Compacted | WindowLearnt | NativesDropped | ChangedMeanwhile | Tainted | Queued | Titled | Rewound | UserRan | HelperStarted | Helped | WorktreeSettled | Reviewed | WorkflowInvited | WorkflowStarted | WorkflowAnswered | WorkflowLogged | WorkflowEnded | Paid | Heard | FileShared | Delta | Told | Glance | Reported | BrowserFrame | EditorRequest>;
  earlier: number;
  cards: Array<CardRaised>;
  reset: boolean;
  seq: number;
  prompts: number;
  browsed: boolean;
}

export interface Paid {
  type: "paid";
  payment: string;
  payee: string;
  millionths: number;
  network: string;
  state: string;
  transaction?: string;
  link?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Pay {
  kind: "pay";
  payee: string;
  millionths: number;
  network: string;
  address: string;
  asks?: string;
}

export interface PhoneAddress {
  address?: string;
}

export interface PhonePage {
  status: PhoneStatus;
}

export interface PhonePairing {
  code: string;
  address?: string;
}

export interface PhoneStatus {
  state: "no_terminal" | "not_connected" | "ready";
  message?: string;
  way_out?: string;
  device?: string;
  workspace?: string;
  detail?: string;
}

export interface Picture {
  blob: string;
  media_type: string;
}

export interface PicturesDropped {
  type: "pictures_dropped";
  blobs: Array<string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface PluginOutcome {
  text: string;
  consent?: string;
  remark?: string;
}

export interface PluginRow {
  name: string;
  version: string;
  description: string;
  state: "altered" | "off" | "on";
  source: string;
  brings: string;
}

export interface PluginWish {
  source?: string;
  ref?: string;
  pick?: string;
  consent?: string;
}

export interface PluginsPage {
  plugins: Array<PluginRow>;
  problems: Array<string>;
}

export interface PolicyChange {
  key: string;
  text: string;
}

export interface PrivacyChange {
  commit_trailer: boolean;
}

export interface PrivacyPage {
  folder: string;
  stored: Array<PrivacyRow>;
  sent: Array<PrivacyRow>;
  commit_trailer: boolean;
}

export interface PrivacyRow {
  what: string;
  where: string;
  size?: string;
}

export interface Prompt {
  type: "prompt";
  text: string;
  check?: string | null;
  max_steps?: number | null;
  budget?: number | null;
  schema?: Record<string, unknown> | null;
  keep_jobs?: boolean;
  pictures?: Array<string>;
  max_tokens?: number | null;
  review?: "always" | "changes" | "first" | "no" | null;
  workflow?: Workflow | null;
  piped?: boolean;
  files?: Array<File>;
  foreign?: string;
}

export interface Proposed {
  files: Array<Sides>;
  more: number;
}

export interface Queue {
  type: "queue";
  text: string;
}

export interface Queued {
  type: "queued";
  prompts: Array<string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Read {
  kind: "read";
  path: string;
}

export interface Renaming {
  title: string;
}

export interface Replied {
  type: "replied";
  model: string;
  reply: Reply;
  usage?: Usage | null;
  cost_usd?: number | null;
  billing?: "local" | "metered" | "plan";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Reply {
  text?: string;
  calls?: Array<Call>;
  reasoning?: string;
  stop?: "end" | "interrupted" | "length" | "refusal";
  origin?: string;
  native?: unknown;
  moved?: boolean;
}

export interface Reported {
  type: "reported";
  status: "done" | "error" | "interrupted" | "limit";
  error: string | null;
  verified: string;
  text: string;
  rows?: Record<string, Array<string>>;
}

export interface Requested {
  type: "requested";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Reviewed {
  type: "reviewed";
  findings?: Array<string>;
  gaps?: Array<string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Rewound {
  type: "rewound";
  to: number;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Rule {
  kind: "delete" | "read" | "run" | "use" | "write";
  scope: string;
  verdict?: "allow" | "deny" | "folder" | "network" | "unconfined";
  folder?: string;
  exact?: boolean;
}

export interface RuleRow {
  rule: Rule;
  everywhere: boolean;
}

export interface Run {
  kind: "run";
  command: string;
  cwd: string;
}

export interface RunEnded {
  type: "run_ended";
  status: "done" | "error" | "interrupted" | "limit";
  error?: string | null;
  answer?: string;
  net?: Changes;
  uncovered?: Array<string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface RunStarted {
  type: "run_started";
  prompt: string;
  check?: string | null;
  max_steps?: number | null;
  budget?: number | null;
  schema?: Record<string, unknown> | null;
  pictures?: Array<Picture>;
  queued?: boolean;
  max_tokens?: number | null;
  review?: "always" | "changes" | "first" | "no";
  workflow?: number;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Said {
  text: string;
}

export interface SavedAddress {
  name: string;
  address: string;
}

export interface ScheduleRow {
  id: string;
  prompt: string;
  when: string;
  terms: string;
  next: string | null;
  session: string | null;
  state: string;
  problem: string;
}

export interface SchedulesPage {
  rows: Array<ScheduleRow>;
  served: boolean;
  chats: Array<string>;
  zone: string;
  folder: string;
}

export interface Script {
  text: string;
  args?: Array<string>;
  path?: string;
}

export interface Sent {
  number: number;
  command: Prompt | Steer | Answer | Interrupt | Switch | Slash | Queue | Shell | Stop | BrowserWatch | BrowserControl | BrowserPoint | BrowserStep | BrowserMouse | BrowserWheel | BrowserKey | BrowserText | BrowserGo | BrowserDialog | EditorJoin | EditorFetched | EditorReply;
  key?: string;
  via?: string;
}

export interface ServerRow {
  name: string;
  target: string;
  remote: boolean;
  own: boolean;
  state: string;
  problem: string;
  tools: Array<string>;
  tokens: number;
}

export interface ServersPage {
  servers: Array<ServerRow>;
  problem: string;
  budget: number;
}

export interface SessionStarted {
  type: "session_started";
  format: number;
  id: string;
  cwd: string;
  root: string;
  on?: "" | "phone";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface SetupAnswers {
  draft: ModelDraft;
  as_default?: boolean;
  name?: string;
  surface?: "both" | "terminal" | "window" | null;
}

export interface SetupNeed {
  needed: boolean;
  problem?: string;
}

export interface SetupWays {
  name: string;
  found: Record<string, string>;
  taking_keys: Array<string>;
  free_name: string;
  memory: string;
  fits: boolean;
  downloads: Array<LocalDownload>;
  has_server: boolean;
  conditions: Array<string>;
}

export interface Shell {
  type: "shell";
  command: string;
}

export interface Sides {
  path: string;
  before?: string | null;
  after?: string | null;
  problem?: string;
}

export interface SignInWish {
  gateway?: string;
}

export interface SkillRow {
  name: string;
  description: string;
  state: string;
  place: string;
  folder: string;
  source: string | null;
  commit: string | null;
}

export interface SkillSource {
  source: string;
  ref?: string;
  only?: Array<string>;
  replace?: boolean;
}

export interface SkillsPage {
  skills: Array<SkillRow>;
  problems: Array<string>;
}

export interface Slash {
  type: "slash";
  text: string;
}

export interface Spent {
  type: "spent";
  model: string;
  purpose: string;
  usage?: Usage | null;
  cost_usd?: number | null;
  billing?: "local" | "metered" | "plan";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Start {
  cwd: string;
  model: string;
  mode: "accept-edits" | "ask" | "auto" | "bypass" | "plan";
  commands: Record<string, string>;
}

export interface Steer {
  type: "steer";
  text: string;
  helper?: number;
  foreign?: string;
}

export interface Steered {
  type: "steered";
  text: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Stop {
  type: "stop";
}

export interface Switch {
  type: "switch";
  model?: string | null;
  mode?: "accept-edits" | "ask" | "auto" | "bypass" | "plan" | null;
  effort?: "default" | "high" | "low" | "max" | "medium" | "off" | "xhigh" | null;
}

export interface Tainted {
  type: "tainted";
  source: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Titled {
  type: "titled";
  title: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Todo {
  text: string;
  done?: boolean;
}

export interface TodoSet {
  type: "todo_set";
  items: Array<Todo>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Told {
  type: "told";
  text?: string;
  number?: number;
  failure?: number;
  session?: string | null;
  draft?: string;
  diff?: boolean;
  unavailable?: boolean;
}

export interface ToolRow {
  name: string;
  description: string;
  on: boolean;
  why_not?: string;
}

export interface ToolSpec {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

export interface ToolsChosen {
  type: "tools_chosen";
  names: Array<string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface TreeSeen {
  type: "tree_seen";
  tree: string;
  after_job?: number | null;
  large?: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface UndoEnded {
  type: "undo_ended";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface UndoStarted {
  type: "undo_started";
  net: Changes;
  redo?: boolean;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Usage {
  input?: number;
  cached?: number;
  output?: number;
  written?: number;
}

export interface Use {
  kind: "use";
  service: string;
  changes?: boolean;
  detail?: string;
  files?: boolean;
  users_call?: string;
  standing?: boolean;
  each_time?: boolean;
}

export interface UserRan {
  type: "user_ran";
  command: string;
  output: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface WalletChain {
  id: string;
  name: string;
  on: boolean;
  testnet: boolean;
  payable: Array<string>;
  note: string;
}

export interface WalletHolding {
  token: string;
  amount: string | null;
  problem: string;
}

export interface WalletPage {
  exists: boolean;
  addresses: Record<string, string> | null;
  policy: WalletPolicy | null;
  used: Record<string, string> | null;
  chains: Array<WalletChain>;
  problems: Array<string>;
}

export interface WalletPolicy {
  mode: "ask" | "auto" | "off";
  auto_limit: string;
  per_call: string;
  daily: string;
  monthly: string;
  allow_sites: Array<string>;
  block_sites: Array<string>;
  saved_addresses_only: boolean;
  paused: boolean;
  preferred_networks: Array<string>;
  testnets: boolean;
  addresses: Record<string, string>;
}

export interface WindowLearnt {
  type: "window_learnt";
  model: string;
  tokens: number;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Workflow {
  script: Script;
  number?: number;
  retry?: boolean;
}

export interface WorkflowAnswered {
  type: "workflow_answered";
  number: number;
  call: string;
  text: string;
  failed?: boolean;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface WorkflowEnded {
  type: "workflow_ended";
  number: number;
  status: "done" | "failed" | "interrupted" | "paused";
  error?: string;
  retry?: Array<string>;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface WorkflowInvited {
  type: "workflow_invited";
  seq?: number;
  at?: number;
  helper?: number;
}

export interface WorkflowLogged {
  type: "workflow_logged";
  number: number;
  text: string;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface WorkflowStarted {
  type: "workflow_started";
  number: number;
  script: Script;
  call?: string;
  retry?: boolean;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface WorktreeSettled {
  type: "worktree_settled";
  number: number;
  applied: boolean;
  seq?: number;
  at?: number;
  helper?: number;
}

export interface Write {
  kind: "write";
  path: string;
  linked?: boolean;
}

export type Version = [string, number];
