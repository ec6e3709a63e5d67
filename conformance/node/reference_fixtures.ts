// The tools, prompts and resources that the official suite's scenarios ask for by name.
import { setTimeout as sleep } from "node:timers/promises";

import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
import { UriTemplate } from "@modelcontextprotocol/sdk/shared/uriTemplate.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";

type Call = RequestHandlerExtra<mcp.ServerRequest, mcp.ServerNotification>;
type Fields = mcp.ElicitRequestFormParams["requestedSchema"]["properties"];

interface Tool {
  inputSchema?: mcp.Tool["inputSchema"];
  run(call: Call, input: Record<string, unknown>): Promise<mcp.CallToolResult>;
}

// No scenario decodes its media.
const BYTES = btoa("media");
const IMAGE = { type: "image", mimeType: "image/png", data: BYTES } as const;
const PAUSE_MS = 50;

const text = (text: string) => ({ type: "text", text }) as const;
const embedded = (uri: string) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: uri } }) as const;
const returning = (...content: mcp.ContentBlock[]): Tool => ({ run: async () => ({ content }) });
const choices = (...values: string[]) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

function eliciting(properties: Fields): Tool {
  return {
    async run(call, { message = "Fill this in" }) {
      const params = { message: String(message), requestedSchema: { type: "object", properties } } as const;
      const answer = await call.sendRequest({ method: "elicitation/create", params }, mcp.ElicitResultSchema);
      return { content: [text(JSON.stringify(answer))] };
    },
  };
}

function notifying(notification: (percent: number, call: Call) => mcp.ServerNotification): Tool {
  return {
    async run(call) {
      for (const percent of [0, 50, 100]) {
        await call.sendNotification(notification(percent, call));
        await sleep(PAUSE_MS);
      }
      return { content: [text("Done")] };
    },
  };
}

const OPTIONS = ["option1", "option2", "option3"];

export const TOOLS: Record<string, Tool> = {
  test_simple_text: returning(text("Some text")),
  test_image_content: returning(IMAGE),
  test_audio_content: returning({ type: "audio", mimeType: "audio/wav", data: BYTES }),
  test_embedded_resource: returning(embedded("test://embedded-resource")),
  test_multiple_content_types: returning(text("Some text"), IMAGE, embedded("test://mixed-content-resource")),
  test_error_handling: { run: async () => ({ isError: true, content: [text("This tool always fails")] }) },
  test_tool_with_logging: notifying((percent) => ({
    method: "notifications/message",
    params: { level: "info", data: `${percent}% done` },
  })),
  test_tool_with_progress: notifying((progress, call) => ({
    method: "notifications/progress",
    params: { progressToken: call._meta?.progressToken ?? 0, progress, total: 100 },
  })),
  test_sampling: {
    async run(call, { prompt }) {
      const params = { messages: [{ role: "user" as const, content: text(String(prompt)) }], maxTokens: 100 };
      const answer = await call.sendRequest({ method: "sampling/createMessage", params }, mcp.CreateMessageResultSchema);
      return { content: [answer.content] };
    },
  },
  test_elicitation: eliciting({ username: { type: "string" }, email: { type: "string" } }),
  test_elicitation_sep1034_defaults: eliciting({
    name: { type: "string", default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  }),
  test_elicitation_sep1330_enums: eliciting({
    untitledSingle: { type: "string", enum: OPTIONS },
    titledSingle: { type: "string", oneOf: choices("value1", "value2") },
    legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
    untitledMulti: { type: "array", items: { type: "string", enum: OPTIONS } },
    titledMulti: { type: "array", items: { anyOf: choices("value1", "value2") } },
  }),
  test_reconnection: {
    async run(call) {
      call.closeSSEStream!();
      await sleep(PAUSE_MS);
      return { content: [text("Sent after the stream had closed")] };
    },
  },
  json_schema_2020_12_tool: {
    ...returning(text("Done")),
    inputSchema: {
      $schema: "https://json-schema.org/draft/2020-12/schema",
      type: "object",
      $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
      properties: { address: { $ref: "#/$defs/address" } },
      additionalProperties: false,
    },
  },
};

export const PROMPTS: Record<string, (input: Record<string, string>) => mcp.ContentBlock[]> = {
  test_simple_prompt: () => [text("Say something")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`Compare ${arg1} with ${arg2}`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri), text("Read this")],
  test_prompt_with_image: () => [IMAGE, text("Describe this")],
};

export const RESOURCES: Record<string, { mimeType: string } & ({ text: string } | { blob: string })> = {
  "test://static-text": { mimeType: "text/plain", text: "Some text" },
  "test://static-binary": { mimeType: "image/png", blob: BYTES },
  "test://watched-resource": { mimeType: "text/plain", text: "Some text" },
};

export const TEMPLATE = new UriTemplate("test://template/{id}/data");
