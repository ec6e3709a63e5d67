// Replicas that cost little CPU. Each is an MCP server with sessions, an A2A agent and an HTTP API.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";

const AGENTS = ["mcp", "a2a", "openapi"];
const TLS = {
  cert: readFileSync(`${process.env.TESTBED}/site.pem`),
  key: readFileSync(`${process.env.TESTBED}/site.key`),
};
const TOOLS = [
  { name: "draft", inputSchema: { type: "object" } },
  { name: "look_up", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } },
];

function json(response, value, headers = {}) {
  response.writeHead(200, { "Content-Type": "application/json", ...headers }).end(JSON.stringify(value));
}

function stream(response) {
  return response.writeHead(200, { "Content-Type": "text/event-stream" });
}

function answer(sessions, request, body, response) {
  const session = request.headers["mcp-session-id"];
  if (session && !sessions.has(session)) return response.writeHead(404).end();
  if (request.method === "DELETE") return json(response, sessions.delete(session));
  if (request.headers.accept === "text/event-stream") return stream(response).write("data: {}\n\n");
  if (request.url.endsWith("/items")) return json(response, { items: [] });
  if (request.method !== "POST") return response.writeHead(404).end();

  const { id, method, params } = JSON.parse(body);
  const reply = (result) => ({ jsonrpc: "2.0", id, result });
  switch (method) {
    case "initialize": {
      const opened = randomUUID();
      sessions.add(opened);
      const serverInfo = { name: "soak", version: "1" };
      const result = { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo };
      return json(response, reply(result), { "Mcp-Session-Id": opened });
    }
    case "tools/list":
      return json(response, reply({ tools: TOOLS }));
    case "tools/call":
      return stream(response).end(`data: ${JSON.stringify(reply({ content: [] }))}\n\n`);
    case "SendMessage":
      return json(response, reply({ task: { id: randomUUID(), contextId: randomUUID(), status: {} } }));
    case "GetTask":
      return json(response, reply({ id: params.id, status: {} }));
    default:
      if (id === undefined) return response.writeHead(202).end();
      return json(response, { jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } });
  }
}

/** The agents `mcp`, `a2a` and `openapi` of a zone. No host name is used twice. */
export class Replicas {
  #zone;
  #running = [];
  started = 0;

  constructor(zone) {
    this.#zone = zone;
  }

  async add() {
    const sessions = new Set();
    const server = createServer(TLS, (request, response) => {
      text(request).then(
        (body) => answer(sessions, request, body, response),
        () => response.destroy(),
      );
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#running.push({ server, host: `r${++this.started}.${this.#zone}`, port: server.address().port });
    await this.#publish();
  }

  /** Without warning, and while it is still published. */
  killOldest() {
    const { server } = this.#running.shift();
    server.close();
    server.closeAllConnections();
  }

  #publish() {
    const index = AGENTS.map((agent) => `${agent}:${agent}`).join(",");
    const changes = [`update add _index._agents.${this.#zone} 30 TXT "agents=${index}"`];
    for (const agent of AGENTS) {
      const name = `${agent}.${this.#zone}`;
      changes.push(`update delete ${name} SVCB`);
      for (const { host, port } of this.#running) {
        changes.push(`update add ${name} 30 SVCB 1 ${host}. alpn="${agent}" port=${port}`);
      }
    }
    return new Promise((resolve, reject) => {
      const nsupdate = execFile("nsupdate", (error) => (error ? reject(error) : resolve()));
      nsupdate.stdin.end(["server 127.0.0.1", ...changes, "send", ""].join("\n"));
    });
  }
}
