// Writes src/protocol.ts and the files that ship in the Python package.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { build } from "esbuild";

const out = "../src/talos/_window/static";
const python = process.env.PYTHON ?? (fs.existsSync("../.venv/bin/python") ? "../.venv/bin/python" : "python3");
fs.writeFileSync("src/protocol.ts", execFileSync(python, ["../scripts/web_types.py"]));

const { metafile } = await build({
  entryPoints: { app: "src/main.tsx" },
  outdir: out,
  bundle: true,
  minify: true,
  metafile: true,
  preserveSymlinks: true, // Or a linked node_modules would leave licenses.txt empty.
  target: ["chrome111", "firefox121", "safari16.4"],
  legalComments: "none",
  banner: { js: "/* The licences of the libraries in this file are in licenses.txt. */" },
});
fs.cpSync("public", out, { recursive: true });

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const licences = [...new Set(bundled)].sort().map((folder) => {
  const { name, version } = JSON.parse(fs.readFileSync(`${folder}/package.json`, "utf8"));
  const file = fs.readdirSync(folder).find((one) => /^licen[cs]e/i.test(one));
  return `${name} ${version}\n\n${fs.readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
});
fs.writeFileSync(`${out}/licenses.txt`, licences.join("\n\n"));
