#!/usr/bin/env node
// Runs this platform's `locus` binary with the same arguments, streams, signals and exit status.

import { spawn } from "node:child_process";
import { accessSync, constants as access } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";

import { BINARY, PLATFORM, PLATFORMS, packageFor } from "./platforms.js";

// The command's own status for a failure. A status of 1 would mean "no match".
const FAILURE = 2;

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(FAILURE);
}

function findBinary() {
  if (!PLATFORMS.includes(PLATFORM)) {
    fail(
      `agent-locus has no binary for ${PLATFORM}. It supports ${PLATFORMS.join(", ")}. ` +
        "On another platform, build the command from source with Cargo.",
    );
  }
  const name = packageFor(PLATFORM);
  try {
    return createRequire(import.meta.url).resolve(`${name}/${BINARY}`);
  } catch {
    const libc = process.platform === "linux" ? " It needs glibc, so npm skips it on Alpine." : "";
    fail(
      `the package ${name}, which holds the binary, is not installed. ` +
        `Install it beside agent-locus, without --omit=optional.${libc}`,
    );
  }
}

function runAsChild(binary, args) {
  const signals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];
  for (const signal of signals) {
    process.on(signal, () => {
      // Windows sends Ctrl-C to the child too, and `kill` there would not let it save its store.
      if (process.platform !== "win32") child.kill(signal);
    });
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
  child.on("exit", (status, signal) => {
    if (signals.includes(signal)) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
    process.exit(status ?? 128 + constants.signals[signal]);
  });
}

const binary = findBinary();
const args = process.argv.slice(2);
try {
  // Node aborts if `execve` fails.
  accessSync(binary, access.X_OK);
} catch (error) {
  fail(`cannot run ${binary}: ${error.message}`);
}

// Node 22.15 and later can replace this process, which leaves nothing to forward.
if (process.execve && process.platform !== "win32") {
  process.execve(binary, [binary, ...args], process.env);
} else {
  runAsChild(binary, args);
}
