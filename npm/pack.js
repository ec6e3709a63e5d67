// Packs two npm tarballs into FOLDER: the launcher, and BINARY as the package for this platform.
// Usage: node npm/pack.js BINARY FOLDER

import { execSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

import { BINARY, PLATFORM, PLATFORMS, packageFor } from "./platforms.js";

const HERE = dirname(fileURLToPath(import.meta.url));
const CHECKOUT = dirname(HERE);

function fail(message) {
  console.error(message);
  process.exit(2);
}

function workspaceVersion() {
  const manifest = fs.readFileSync(join(CHECKOUT, "Cargo.toml"), "utf8");
  const table = manifest.split(/^\[/m).find((text) => text.startsWith("workspace.package]"));
  return table?.match(/^version = "(.+)"/m)?.[1] ?? fail("Cargo.toml has no workspace version.");
}

// `files` maps a name in the package to the file to copy there.
function pack(manifest, files, folder) {
  const staging = fs.mkdtempSync(join(tmpdir(), "agent-locus-"));
  try {
    fs.writeFileSync(join(staging, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
    for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) {
      fs.copyFileSync(join(CHECKOUT, licence), join(staging, licence));
    }
    for (const [name, source] of Object.entries(files)) {
      fs.copyFileSync(source, join(staging, name));
      if (name === BINARY) fs.chmodSync(join(staging, name), 0o755);
    }
    // On Windows, npm is a batch file, which only a shell can run.
    execSync("npm pack --offline --loglevel=error", { cwd: staging });
    const tarball = `${manifest.name}-${manifest.version}.tgz`;
    fs.copyFileSync(join(staging, tarball), join(folder, tarball));
    console.log(join(folder, tarball));
  } finally {
    fs.rmSync(staging, { recursive: true });
  }
}

if (process.argv.length !== 4) fail("Usage: node npm/pack.js BINARY FOLDER");
const [binary, folder] = process.argv.slice(2);
if (!fs.statSync(binary, { throwIfNoEntry: false })?.isFile()) fail(`${binary} is not a file.`);
if (!PLATFORMS.includes(PLATFORM)) fail(`${PLATFORM} is not listed in npm/platforms.js.`);

const launcher = JSON.parse(fs.readFileSync(join(HERE, "package.json"), "utf8"));
const version = workspaceVersion();
fs.mkdirSync(folder, { recursive: true });

pack(
  {
    ...launcher,
    version,
    optionalDependencies: Object.fromEntries(PLATFORMS.map((each) => [packageFor(each), version])),
  },
  { "locus.js": join(HERE, "locus.js"), "platforms.js": join(HERE, "platforms.js") },
  folder,
);
pack(
  {
    name: packageFor(PLATFORM),
    version,
    description: `The binary that the agent-locus package runs on ${PLATFORM}`,
    license: launcher.license,
    os: [process.platform],
    cpu: [process.arch],
    libc: process.platform === "linux" ? ["glibc"] : undefined,
  },
  { [BINARY]: binary },
  folder,
);
