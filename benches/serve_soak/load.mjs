// What the callers of a soak do, and how often.
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const TIMEOUT_MS = 30_000;
const STREAM_MS = 2_000;
const FLEET_DOMAINS = 1000;
const EVENTS = { Accept: "text/event-stream" };
const INITIALIZE = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "soak", version: "1" } };
const MCP_VERSION = { "Mcp-Protocol-Version": INITIALIZE.protocolVersion };

const below = (limit) => Math.floor(Math.random() * limit);

export class Load {
  #origin;
  #zone;
  #agent = new Agent({ keepAlive: true, maxFreeSockets: 32 });
  /** Sessions that stay in use while their replicas die. */
  #lasting = [];
  #nextId = 0;

  /** A call is safe if the router may repeat it. */
  safe = { calls: 0, failed: 0, errors: new Set() };
  unsafe = { calls: 0, failed: 0, errors: new Set() };

  // At these rates the tables of sessions and of tasks are full within five minutes.
  perSecond = new Map([
    [() => this.#shortSession(), 50],
    [() => this.#callTool(this.#lasting[below(this.#lasting.length)]), 40],
    [() => this.#task(), 120],
    [() => this.#send(this.safe, "GET", `${this.#route("openapi,balance=least-loaded")}/items`), 40],
    [() => this.#send(this.unsafe, "POST", `${this.#route("openapi")}/items`, {}, {}), 20],
    [() => this.#dropStream(`${this.#route("openapi")}/events`), 10],
    [() => this.#dropStream(this.#route("mcp"), this.#lasting[below(this.#lasting.length)]), 10],
    [() => this.#send(this.safe, "GET", `/v1/resolve?target=d${below(FLEET_DOMAINS)}.fleet.test`), 40],
    [() => this.#dropStream("/v1/events"), 10],
    [() => this.#callThroughOwnTools(), 10],
  ]);

  constructor(origin, zone) {
    this.#origin = origin;
    this.#zone = zone;
  }

  async openLastingSessions(count) {
    while (this.#lasting.length < count) this.#lasting.push(await this.#openSession());
  }

  async #openSession() {
    const reply = await this.#rpc(this.unsafe, this.#route("mcp"), {}, "initialize", INITIALIZE);
    const session = { "Mcp-Session-Id": reply.headers["mcp-session-id"], ...MCP_VERSION };
    const initialized = { jsonrpc: "2.0", method: "notifications/initialized" };
    await this.#send(this.unsafe, "POST", this.#route("mcp"), session, initialized);
    return session;
  }

  /** Four in five are abandoned. */
  async #shortSession() {
    const session = await this.#openSession();
    await this.#callTool(session);
    if (below(5) === 0) await this.#send(this.unsafe, "DELETE", this.#route("mcp"), session);
  }

  #callTool(session) {
    const [tally, name] = below(2) ? [this.safe, "look_up"] : [this.unsafe, "draft"];
    return this.#rpc(tally, this.#route("mcp"), session, "tools/call", { name });
  }

  #callThroughOwnTools() {
    const params = { name: "call_remote_tool", arguments: { agent: this.#route("mcp"), tool: "look_up" } };
    return this.#rpc(this.safe, "/mcp", MCP_VERSION, "tools/call", params);
  }

  async #task() {
    const version = { "A2A-Version": "1.0" };
    const message = { messageId: String(this.#nextId), role: "ROLE_USER", parts: [{ text: "tides" }] };
    const reply = await this.#rpc(this.unsafe, this.#route("a2a"), version, "SendMessage", { message });
    const { id } = JSON.parse(reply.body).result.task;
    if (below(5) === 0) await this.#rpc(this.safe, this.#route("a2a"), version, "GetTask", { id });
  }

  async #dropStream(path, headers = {}) {
    const response = await this.#count(this.safe, () => this.#open("GET", path, { ...EVENTS, ...headers }));
    // It is cut if its replica dies first.
    response.on("error", () => {}).resume();
    await sleep(below(STREAM_MS));
    response.destroy();
  }

  #route(agent) {
    return `/agents/${this.#zone},name=${agent}`;
  }

  #rpc(tally, path, headers, method, params) {
    const message = { jsonrpc: "2.0", id: this.#nextId++, method, params };
    return this.#send(tally, "POST", path, headers, message);
  }

  #send(tally, method, path, headers = {}, message) {
    return this.#count(tally, async () => {
      const types = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
      const response = await this.#open(method, path, { ...types, ...headers }, JSON.stringify(message));
      const body = await text(response);
      const lacksResult = message?.id !== undefined && !body.includes('"result"');
      if (lacksResult || body.includes('"isError":true')) throw new Error(body);
      return { headers: response.headers, body };
    });
  }

  async #open(method, path, headers, body) {
    const response = await new Promise((resolve, reject) => {
      const call = request(this.#origin + path, { method, headers, agent: this.#agent, timeout: TIMEOUT_MS }, resolve);
      call.on("timeout", () => call.destroy(new Error("timed out")));
      call.on("error", reject).end(body);
    });
    if (response.statusCode >= 300) throw new Error(`${response.statusCode} ${await text(response)}`);
    return response;
  }

  async #count(tally, call) {
    tally.calls++;
    try {
      return await call();
    } catch (error) {
      tally.failed++;
      if (tally.errors.size < 10) tally.errors.add(error.message.replaceAll(/\d{4,}|r\d+/g, "N"));
      throw new CallFailed();
    }
  }
}

/** It has been counted, and ends what its caller was doing. */
export class CallFailed extends Error {}
