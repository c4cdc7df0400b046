// The official conformance suite. Its other server scenarios need sessions, resources, logging or sampling, which Sluice
// does not offer, or fixture tools and prompts such as test_simple_text.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import { promisify } from 'node:util';
import { authorization, overHttp } from './server.mjs';

const SCENARIOS = ['server-initialize', 'ping', 'tools-list', 'prompts-list', 'completion-complete', 'dns-rebinding-protection'];

await overHttp(async (url) => {
  // The suite cannot send a token, so this adds one, and passes all else on as it is.
  const proxy = http.createServer((request, response) => {
    const onward = http.request(url, { method: request.method, headers: { ...request.headers, authorization } });
    request.pipe(onward).on('response', (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))).on('error', () => response.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  for (const scenario of SCENARIOS) {
    const args = ['server', '--url', `http://127.0.0.1:${proxy.address().port}${url.pathname}`, '--scenario', scenario];
    const { stdout } = await promisify(execFile)('conformance', args, { cwd: process.env.HOME });
    console.log(`Conformance, ${scenario}: ${stdout.match(/Passed: .*/)}`);
  }
  proxy.close().closeAllConnections();
});
