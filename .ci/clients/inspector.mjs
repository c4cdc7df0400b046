// MCP Inspector, with its strict check of schemas, in both styles of the protocol.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { denial, deniedCall, stdio } from './server.mjs';

const config = `${process.env.HOME}/inspector.json`;
fs.writeFileSync(config, JSON.stringify({ mcpServers: { sluice: stdio } }));

for (const era of ['legacy', 'modern']) {
  const inspect = (...args) => spawnSync('mcp-inspector', ['--cli', '--config', config, '--server', 'sluice', '--protocol-era', era, '--method', ...args], { encoding: 'utf8' });
  const listed = inspect('tools/list', '--strict');
  assert.equal(listed.status, 0, listed.stderr);
  assert.doesNotMatch(listed.stderr, /warning/i);
  assert.ok(JSON.parse(inspect('tools/call', '--tool-name', 'list_jobs').stdout).structuredContent.items.length > 0);
  const denied = inspect('tools/call', '--tool-name', deniedCall.name, '--tool-arg', `jobId=${deniedCall.arguments.jobId}`);
  assert.deepEqual(JSON.parse(denied.stdout).structuredContent, denial);
  console.log(`Inspector, ${era}: ${JSON.parse(listed.stdout).tools.length} tools under --strict, a call and a denial`);
}
