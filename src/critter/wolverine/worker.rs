//! The URIs by which Wolverine names its background jobs. They are read here, and never built: only the service
//! knows how it spells its server and database.

use percent_encoding::percent_decode_str;

use crate::critter::marten::shard_name::ShardName;

/// The worker of every schedule that is not on a timer.
pub const RECURRING: &str = "wolverine-recurring:///";

/// A projection's worker. Its URI is in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectionWorker {
    pub store: Option<String>,
    pub server: Option<String>,
    pub database: String,
    pub shard: ShardName,
}

impl ProjectionWorker {
    pub fn parse(uri: &str) -> Option<Self> {
        let parts: Vec<_> =
            uri.strip_prefix("event-subscriptions://")?.trim_end_matches('/').split('/').map(unescape).collect();
        match parts.as_slice() {
            // Wolverine 4.
            [database, shard] => {
                Some(Self { store: None, server: None, database: database.clone(), shard: ShardName::parse(shard) })
            }
            [_, store, place, name, key, rest @ ..] => {
                let (server, database) =
                    place.split_once('.').map_or((None, place.as_str()), |(server, name)| (Some(server), name));
                let version = rest.first().and_then(|part| ShardName::version_in(part));
                let tenant = rest.get(usize::from(version.is_some())).cloned();
                Some(Self {
                    store: Some(store.clone()),
                    server: server.map(|server| server.replace('!', ".")),
                    database: database.replace('!', "."),
                    shard: ShardName {
                        projection: name.clone(),
                        version: version.unwrap_or(1),
                        key: key.clone(),
                        tenant,
                    },
                })
            }
            _ => None,
        }
    }
}

/// The database and the schema of the message store whose flagged dead letters this worker moves to the inbox.
pub fn recovered_store(uri: &str) -> Option<(String, String)> {
    let mut parts = uri.strip_prefix("wolverinedb://")?.trim_end_matches('/').rsplit('/').map(unescape);
    let schema = parts.next()?;
    Some((parts.next()?, schema))
}

/// The name of the schedule that this worker times.
pub fn timer_name(uri: &str) -> Option<String> {
    uri.strip_prefix("wolverine-recurring-timer:///").map(|name| unescape(name.trim_end_matches('/')))
}

/// The endpoint that this worker listens to, without a closing slash.
pub fn listener_endpoint(uri: &str) -> Option<String> {
    let exclusive = || uri.strip_prefix("wolverine-listener://").map(|rest| unescape(&rest.replacen('/', "://", 1)));
    let endpoint = uri.strip_prefix("wolverine-dynamic-listener:///").map(unescape).or_else(exclusive)?;
    Some(endpoint.trim_end_matches('/').to_owned())
}

fn unescape(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}
