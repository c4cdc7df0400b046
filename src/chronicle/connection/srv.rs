//! Finds the hosts of a `chronicle+srv://` name.

use std::cmp::Reverse;
use std::error::Error;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{NameServerConfig, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;

use super::string::Host;

/// The hosts by priority, then by descending weight.
pub async fn hosts(name: &str, name_server: Option<&Host>) -> Result<Vec<Host>, Box<dyn Error + Send + Sync>> {
    let resolver = match name_server {
        Some(server) => TokioResolver::builder_with_config(asking(server).await?, TokioRuntimeProvider::default()),
        None => TokioResolver::builder_tokio()?,
    };
    let lookup = resolver.build()?.srv_lookup(format!("_chronicle._tcp.{name}")).await?;
    let mut records: Vec<_> = lookup
        .answers()
        .iter()
        .filter_map(|record| if let RData::SRV(srv) = &record.data { Some(srv) } else { None })
        .filter(|srv| !srv.target.is_root())
        .collect();
    records.sort_by_key(|srv| (srv.priority, Reverse(srv.weight)));
    let host = |target: String, port| Host { name: target.trim_end_matches('.').to_ascii_lowercase(), port };
    Ok(records.iter().map(|srv| host(srv.target.to_ascii(), srv.port)).collect())
}

async fn asking(server: &Host) -> std::io::Result<ResolverConfig> {
    let addresses = tokio::net::lookup_host((server.name.as_str(), server.port)).await?;
    let servers = addresses.map(|address| {
        let mut config = NameServerConfig::udp_and_tcp(address.ip());
        config.connections.iter_mut().for_each(|connection| connection.port = address.port());
        config
    });
    Ok(ResolverConfig::from_name_servers(servers.collect()))
}
