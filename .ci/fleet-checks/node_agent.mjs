// Elastic's OpAMP client. Prints each configuration that it is offered, and reports it as applied.
import { createRequire } from 'node:module';

const [tools, endpoint, token] = process.argv.slice(2);
const { createOpAMPClient, AgentCapabilities, RemoteConfigStatuses } = createRequire(`${tools}/`)(
  '@elastic/opamp-client-node',
);

const client = createOpAMPClient({
  endpoint,
  headers: { authorization: `Bearer ${token}` },
  heartbeatIntervalSeconds: 0.3,
  capabilities:
    AgentCapabilities.AgentCapabilities_AcceptsRemoteConfig | AgentCapabilities.AgentCapabilities_ReportsRemoteConfig,
  onMessage({ remoteConfig }) {
    if (!remoteConfig) return;
    console.log(JSON.stringify(Buffer.from(remoteConfig.config.configMap[''].body).toString()));
    const status = RemoteConfigStatuses.RemoteConfigStatuses_APPLIED;
    client.setRemoteConfigStatus({ status, lastRemoteConfigHash: remoteConfig.configHash });
  },
});
client.setAgentDescription({ identifyingAttributes: { 'service.name': 'node-agent' } });
client.start();
process.stdin.resume();
