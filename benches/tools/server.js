// Agents for the benchmarks of tools. Usage: node server.js PORT
// PUT /files/NAME keeps a document for GET. /mcp/NAME is an MCP server whose tools are that
// document, /a2a is an A2A agent, and any other path is an operation of an API.
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");

const files = new Map();
const RESULTS = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "tools", version: "1" } },
  "tools/call": { content: [{ type: "text", text: "done" }] },
  SendMessage: { message: { messageId: "1", role: "ROLE_AGENT", parts: [{ text: "done" }] } },
};

function jsonRpc({ id, method }, name) {
  if (id === undefined) return [202, ""];
  const result = method === "tools/list" ? `{"tools":${files.get(name)}}` : JSON.stringify(RESULTS[method]);
  const outcome = result ? `"result":${result}` : '"error":{"code":-32601,"message":"unknown"}';
  return [200, `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}`];
}

function answer({ method, url }, body) {
  const [, folder, name] = url.split("/");
  if (folder === "files") {
    if (method === "PUT") files.set(name, body);
    return [200, method === "PUT" ? "" : files.get(name)];
  }
  if (folder !== "mcp" && folder !== "a2a") return [200, '"done"'];
  return method === "POST" ? jsonRpc(JSON.parse(body), name) : [405, ""];
}

createServer(async (request, response) => {
  const [status, body] = answer(request, await text(request));
  response.writeHead(status, { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(body) }).end(body);
}).listen(Number(process.argv[2]), "127.0.0.1");
