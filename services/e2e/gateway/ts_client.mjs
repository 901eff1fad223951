// Drives a gateway with the official TypeScript client, and prints what it saw as JSON.
import { createRequire } from "node:module";

const { modules, target, era, calls, firstSdk } = JSON.parse(process.argv[2]);
const require = createRequire(`${modules}/`);
// The first major version, which most editors still use, comes with the filesystem server.
const parts = firstSdk
  ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
  : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...parts.map((part) => require(`@modelcontextprotocol/${part}`)),
);

const mode = era >= "2026" ? { pin: era } : "legacy";
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
await client.connect(
  target.url
    ? new StreamableHTTPClientTransport(new URL(target.url), { requestInit: { headers: target.headers } })
    : new StdioClientTransport({ ...target, env: process.env }),
);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const call of calls) results.push(await client.callTool(call));
console.log(JSON.stringify({ era: client.getNegotiatedProtocolVersion?.(), tools, results }));
await client.close();
