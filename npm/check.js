// Installs the tarballs in FOLDER into a new project, offline, and uses them as a user would.
// Usage: node npm/check.js FOLDER

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";

import { PLATFORM, packageFor } from "./platforms.js";

assert.equal(process.argv.length, 3, "Usage: node npm/check.js FOLDER");
const folder = resolve(process.argv[2]);
const tarballs = fs.readdirSync(folder).filter((name) => name.endsWith(".tgz"));

const project = fs.mkdtempSync(join(tmpdir(), "agent-locus-"));
const launcher = join(project, "node_modules/agent-locus/locus.js");
const timeout = 120_000;
const options = {
  cwd: project,
  timeout,
  env: {
    ...process.env,
    LOCUS_NO_STORE: "true",
    // Offline and with an empty cache, npm has nothing but the tarballs.
    npm_config_offline: "true",
    npm_config_cache: join(project, "cache"),
  },
};
const piped = { ...options, stdio: ["pipe", "pipe", "inherit"] };

function shell(command) {
  const done = spawnSync(command, { ...options, shell: true, encoding: "utf8" });
  assert.equal(done.status, 0, done.stderr);
  return done.stdout;
}

// Node's arguments for running the launcher after `setup`, which is JavaScript.
function launcherAfter(setup, ...args) {
  return ["--import", `data:text/javascript,${encodeURIComponent(setup)}`, launcher, ...args];
}

function launch(setup, ...args) {
  return spawnSync(process.execPath, launcherAfter(setup, ...args), { ...options, encoding: "utf8" });
}

// Completes the MCP handshake with a server, and returns the names of its tools.
async function listTools(server) {
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  async function request(id, method, params) {
    send({ id, method, params });
    const line = await lines.next();
    assert.ok(!line.done, `the server did not answer ${method}`);
    const reply = JSON.parse(line.value);
    assert.ok(reply.id === id && reply.result, line.value);
    return reply.result;
  }

  const clientInfo = { name: "check", version: "1" };
  await request(1, "initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  return (await request(2, "tools/list", {})).tools.map((tool) => tool.name);
}

before(() => {
  assert.equal(tarballs.length, 2, `${folder} should hold the two tarballs from npm/pack.js`);
  fs.writeFileSync(join(project, "package.json"), "{}");
  const files = tarballs.map((name) => `"${join(folder, name)}"`);
  shell(`npm install --ignore-scripts --no-audit --no-fund ${files.join(" ")}`);
});

after(() => fs.rmSync(project, { recursive: true, maxRetries: 5 }));

test("the package has the binary's version", () => {
  const { version } = JSON.parse(fs.readFileSync(join(launcher, "../package.json"), "utf8"));
  assert.equal(shell("npx locus --version").trim(), `locus ${version}`);
});

test("npx agent-locus demo runs", () => {
  console.log(shell("npx agent-locus demo"));
});

test("npx agent-locus mcp lists its tools, and stops when its input closes", { timeout }, async () => {
  const server = spawn("npx agent-locus mcp", { ...piped, shell: true });
  const exit = once(server, "exit");
  const tools = await listTools(server).finally(() => server.stdin.end());
  assert.ok(tools.includes("find_agents"), tools.join());
  assert.deepEqual(await exit, [0, null]);
});

for (const [way, setup] of [
  ["by default", ""],
  ["without execve", "delete process.execve"],
]) {
  test(`arguments, errors and the exit status pass through ${way}`, () => {
    const done = launch(setup, "no such $command");
    assert.equal(done.status, 2);
    assert.match(done.stderr, /'no such \$command'/);
  });

  // The server stops cleanly on SIGTERM, and has no handler for SIGHUP.
  for (const [signal, outcome] of [
    ["SIGTERM", [0, null]],
    ["SIGHUP", [null, "SIGHUP"]],
  ]) {
    const skip = process.platform === "win32";
    test(`${signal} reaches the binary ${way}`, { skip, timeout }, async () => {
      const server = spawn(process.execPath, launcherAfter(setup, "mcp"), piped);
      // "close" waits for the output to end, so the binary has gone too.
      const closed = once(server, "close");
      await listTools(server).finally(() => server.kill(signal));
      assert.deepEqual(await closed, outcome);
    });
  }
}

test("an unsupported platform is named", () => {
  const done = launch("Object.defineProperty(process, 'arch', { value: 's390x' })");
  assert.equal(done.status, 2);
  assert.match(done.stderr, /no binary for \w+-s390x/);
});

test("a missing binary package is named", (context) => {
  const installed = join(project, "node_modules", packageFor(PLATFORM));
  fs.renameSync(installed, `${installed}-away`);
  context.after(() => fs.renameSync(`${installed}-away`, installed));
  const done = launch("");
  assert.equal(done.status, 2);
  assert.ok(done.stderr.includes(`${packageFor(PLATFORM)}, which holds the binary`), done.stderr);
});
