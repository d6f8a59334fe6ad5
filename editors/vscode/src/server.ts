// One running `talos gui`. Its secret never leaves this file.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import http from "node:http";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { WebSocket } from "ws";

// The shell becomes Talos, and leaves behind a reader that ends their process group once our pipe closes. That happens
// even if VS Code is killed. Sessions are in groups of their own, and go on.
const TETHERED = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$0" gui --no-open </dev/null 3<&-';
const ADDRESS = /^http:\/\/127\.0\.0\.1:\d+\/\?secret=\w+$/;
const START_SECONDS = 60;
const agent = new http.Agent(); // Not the shared one, which may go through a proxy.

export class Server {
  /** Gives the reason, unless it was told to stop. */
  readonly ended: Promise<string | undefined>;
  private readonly address: Promise<URL>;
  private readonly child: ChildProcessWithoutNullStreams;
  private stopped = false;

  constructor(program: string, folder: string) {
    const child = (this.child = spawn("/bin/sh", ["-c", TETHERED, program], { cwd: folder, detached: true }));
    let complaint = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => (complaint = (complaint + text).slice(-2000)));
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(`Talos could not start in ${folder}: ${error.message}`));
      child.on("close", (status, signal) => {
        const last = complaint.trim().split("\n").at(-1);
        resolve(this.stopped ? undefined : `Talos has stopped (${signal ?? `exit status ${status}`}). ${last}`.trim());
      });
    });
    const patience = setTimeout(() => {
      complaint = `It gave no address within ${START_SECONDS} seconds.`;
      child.stdin.destroy();
    }, START_SECONDS * 1000);
    this.address = new Promise((resolve, reject) => {
      createInterface(child.stdout).on("line", (line) => ADDRESS.test(line) && resolve(new URL(line)));
      void this.ended.then((why) => reject(new Error(why ?? "Talos was stopped.")));
    });
    const settled = () => clearTimeout(patience);
    this.address.then(settled, settled);
  }

  stop(): void {
    this.stopped = true;
    this.child.stdin.destroy();
  }

  async dataAddress(path: string): Promise<string> {
    const { type, data } = await this.exchange("GET", path);
    return `data:${type.replaceAll(" ", "")};base64,${data.toString("base64")}`;
  }

  async call<T>(method: string, path: string, body?: unknown): Promise<T> {
    const { data } = await this.exchange(method, path, body === undefined ? undefined : JSON.stringify(body));
    return JSON.parse(data.toString()) as T;
  }

  async socket(path: string): Promise<WebSocket> {
    return new WebSocket(await this.locate(path), { agent, perMessageDeflate: false, maxPayload: 0 });
  }

  private async locate(path: string): Promise<URL> {
    const base = await this.address;
    const address = new URL(path, base);
    if (address.origin !== base.origin) throw new Error("That address is not Talos's.");
    address.searchParams.set("secret", base.searchParams.get("secret") ?? "");
    return address;
  }

  private async exchange(method: string, path: string, body?: string): Promise<{ type: string; data: Buffer }> {
    const address = await this.locate(path);
    const headers = body ? { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(body) } : {};
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = http.request(address, { method, headers, agent }, resolve);
      request.on("error", () => reject(new Error("Talos does not answer. Run the command Talos: Restart."))).end(body);
    });
    const type = response.headers["content-type"] ?? "";
    const data = await buffer(response);
    if ((response.statusCode ?? 500) < 300) return { type, data };
    const said = type.startsWith("application/json") ? (JSON.parse(data.toString()) as { error: string }).error : "";
    throw new Error(said || `Talos answered ${response.statusCode} for ${address.pathname}. It may need an update.`);
  }
}
