// The server that the clients are pointed at: the simulation, under a policy that does not grant stop_job.
import { spawn } from 'node:child_process';
import readline from 'node:readline';

export const stdio = { command: process.env.SLUICE, args: ['--demo', '--config', process.env.SETTINGS, '--toolsets', 'all', '--log', 'error'] };
export const deniedCall = { name: 'stop_job', arguments: { jobId: '0b5f3c1e-7a42-4d9b-9c36-2f8e51a7d410' } };
export const denial = { error: { code: 'not_authorized', operation: 'stop_job' } };
export const authorization = `Bearer ${process.env.TOKEN}`;

/** Runs `use(url)` while the HTTP endpoint is up on loopback. */
export async function overHttp(use) {
  const server = spawn(stdio.command, ['serve', '--http', '127.0.0.1:0', ...stdio.args.slice(0, -2)]);
  try {
    for await (const line of readline.createInterface({ input: server.stderr })) {
      const [url] = line.match(/http:\S+\/api\/mcp/) ?? [];
      if (url) return await use(new URL(url));
    }
    throw new Error('the server did not start');
  } finally {
    server.kill();
  }
}
