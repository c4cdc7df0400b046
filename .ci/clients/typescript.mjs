// The TypeScript SDK 1.x, which is the strictest client.
import assert from 'node:assert/strict';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { authorization, denial, deniedCall, overHttp, stdio } from './server.mjs';

async function exercise(name, transport) {
  const client = new Client({ name: 'ci', version: '1' });
  await client.connect(transport);
  const { tools } = await client.listTools();
  assert.ok(tools.some((tool) => tool.name === 'stop_job'));
  assert.ok((await client.callTool({ name: 'list_jobs' })).structuredContent.items.length > 0);
  const denied = await client.callTool(deniedCall);
  assert.deepEqual([denied.isError, denied.structuredContent], [true, denial]);
  assert.equal((await client.getPrompt({ name: 'describe_system' })).messages[0].role, 'user');
  const completed = await client.complete({ ref: { type: 'ref/prompt', name: 'describe_system' }, argument: { name: 'eventStore', value: 'book' } });
  assert.deepEqual(completed.completion.values, ['bookshop']);
  await client.close();
  console.log(`TypeScript SDK over ${name}: ${tools.length} tools, a call, a denial, a prompt and a completion`);
}

await exercise('stdio', new StdioClientTransport(stdio));
await overHttp((url) => exercise('HTTP', new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization } } })));
