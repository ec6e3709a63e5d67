// An MCP server with what the official suite's server scenarios ask for. It prints its URL.
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { type EventStore, StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";

import { PROMPTS, RESOURCES, TEMPLATE, TOOLS } from "./reference_fixtures.ts";

/** One session's events. An event's id is its index. */
class Events implements EventStore {
  #events: { stream: string; message: mcp.JSONRPCMessage }[] = [];

  async storeEvent(stream: string, message: mcp.JSONRPCMessage): Promise<string> {
    return String(this.#events.push({ stream, message }) - 1);
  }

  async replayEventsAfter(...[last, { send }]: Parameters<EventStore["replayEventsAfter"]>): Promise<string> {
    const { stream } = this.#events[Number(last)];
    for (const [id, event] of this.#events.entries()) {
      if (id > Number(last) && event.stream === stream) await send(String(id), event.message);
    }
    return stream;
  }
}

function newServer(): Server {
  const capabilities = { tools: {}, prompts: {}, resources: { subscribe: true }, logging: {}, completions: {} };
  const server = new Server({ name: "reference", version: "1.0.0" }, { capabilities });

  server.setRequestHandler(mcp.ListToolsRequestSchema, () => ({
    tools: Object.entries(TOOLS).map(([name, { inputSchema }]) => ({
      name,
      description: name,
      inputSchema: inputSchema ?? { type: "object" },
    })),
  }));
  server.setRequestHandler(mcp.CallToolRequestSchema, ({ params }, call) =>
    TOOLS[params.name].run(call, params.arguments ?? {}),
  );

  server.setRequestHandler(mcp.ListPromptsRequestSchema, () => ({
    prompts: Object.keys(PROMPTS).map((name) => ({ name, description: name })),
  }));
  server.setRequestHandler(mcp.GetPromptRequestSchema, ({ params }) => ({
    messages: PROMPTS[params.name](params.arguments ?? {}).map((content) => ({ role: "user", content })),
  }));
  server.setRequestHandler(mcp.CompleteRequestSchema, ({ params }) => ({
    completion: { values: [`${params.argument.value}ish`] },
  }));

  server.setRequestHandler(mcp.ListResourcesRequestSchema, () => ({
    resources: Object.keys(RESOURCES).map((uri) => ({ uri, name: uri, description: uri })),
  }));
  server.setRequestHandler(mcp.ReadResourceRequestSchema, ({ params: { uri } }) => ({
    contents: [{ uri, ...(RESOURCES[uri] ?? { text: `Item ${TEMPLATE.match(uri)!.id}` }) }],
  }));
  server.setRequestHandler(mcp.SubscribeRequestSchema, () => ({}));
  server.setRequestHandler(mcp.UnsubscribeRequestSchema, () => ({}));
  return server;
}

/** The suite agrees on the latest revision and then names one in which the SDK does not resume streams. */
function useLatestRevision({ rawHeaders, headers }: IncomingMessage): void {
  const index = rawHeaders.findIndex((name) => name.toLowerCase() === "mcp-protocol-version");
  if (index >= 0) headers["mcp-protocol-version"] = rawHeaders[index + 1] = mcp.LATEST_PROTOCOL_VERSION;
}

const sessions = new Map<unknown, StreamableHTTPServerTransport>();

async function newSession(host: string): Promise<StreamableHTTPServerTransport> {
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
    eventStore: new Events(),
    retryInterval: 100,
    enableDnsRebindingProtection: true,
    allowedHosts: [host],
  });
  await newServer().connect(transport);
  return transport;
}

const http = createServer(async (request, response) => {
  const id = request.headers["mcp-session-id"];
  const transport = id ? sessions.get(id) : await newSession(host());
  if (request.url !== "/mcp" || !transport) return response.writeHead(404).end();
  useLatestRevision(request);
  await transport.handleRequest(request, response);
});
const host = (): string => `127.0.0.1:${(http.address() as AddressInfo).port}`;
http.listen(0, "127.0.0.1", () => console.log(`http://${host()}/mcp`));
