//! One connection to Chronicle, made on first use and made again, to the next host, when it fails.

mod context;
mod credentials;
mod destination;
mod dial;
mod fault;
mod http;
mod session;
mod srv;
mod string;
mod tokens;
mod version;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

pub use credentials::{ClientPair, Credentials};
pub use destination::Destination;
pub use dial::Protection;
pub use fault::{Fault, Obstacle, Stage};
pub use session::{Kind, Session};
pub use string::{ConnectionString, Host, Malformed, Servers, TlsOptions};
pub use version::{Generation, ServerVersion};

use self::http::Http;
use tokens::Tokens;

/// How long a host that failed is passed over.
const SUSPICION: Duration = Duration::from_secs(60);

pub struct Connection {
    destination: Destination,
    tokens: Tokens,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    link: Option<Arc<Link>>,
    /// When each host last let us down. Those go last for a while, the most recent last of all.
    suspects: BTreeMap<Host, Instant>,
    /// Calls that waited while an attempt failed share its result, rather than each making its own in turn.
    last_failure: Option<(Instant, Obstacle)>,
}

/// An open connection, and what holds for as long as it lasts: a server that restarts may come back as another
/// version, or empty.
struct Link {
    http: Http,
    version: ServerVersion,
    names: parking_lot::RwLock<HashMap<Kind, HashMap<String, HashSet<String>>>>,
    is_abandoned: AtomicBool,
}

impl Link {
    /// Calls that are under way on it go on.
    fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }

    fn is_usable(&self) -> bool {
        !self.is_abandoned.load(Ordering::Relaxed) && !self.http.is_closed()
    }
}

impl Connection {
    pub fn new(destination: Destination) -> Self {
        Self { destination, tokens: Tokens::default(), state: Default::default() }
    }

    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    pub async fn session(&self) -> Result<Session<'_>, Obstacle> {
        Ok(Session::new(self, self.link().await?))
    }

    async fn link(&self) -> Result<Arc<Link>, Obstacle> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(link) = state.link.as_ref().filter(|link| link.is_usable()) {
            return Ok(link.clone());
        }
        if let Some((_, obstacle)) = state.last_failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(obstacle.clone());
        }
        // A server may close an idle connection, and that is no reason to leave it for a standby.
        if let Some(link) = state.link.take().filter(|link| link.is_abandoned.load(Ordering::Relaxed)) {
            state.suspects.insert(link.http.host.clone(), asked);
        }
        let linked = Box::pin(self.first_that_answers(&mut state.suspects)).await.map(Arc::new);
        match &linked {
            Ok(link) => state.link = Some(link.clone()),
            Err(obstacle) => state.last_failure = Some((Instant::now(), obstacle.clone())),
        }
        linked
    }

    async fn first_that_answers(&self, suspects: &mut BTreeMap<Host, Instant>) -> Result<Link, Obstacle> {
        let Destination { servers, connect_timeout, call_timeout, .. } = &self.destination;
        let end = Instant::now() + *call_timeout.max(connect_timeout);
        let in_time = || end.min(Instant::now() + *connect_timeout);
        let mut hosts = timeout_at(in_time(), self.hosts()).await.unwrap_or_else(|_| Err(Obstacle::silent("DNS")))?;
        suspects.retain(|_, failed| failed.elapsed() < SUSPICION);
        hosts.sort_by_key(|host| suspects.get(host).copied());
        let mut furthest = None;
        for host in hosts.into_iter().take_while(|_| Instant::now() < end) {
            // Noted first, so that an attempt that the caller gives up on counts too.
            suspects.insert(host.clone(), Instant::now());
            let obstacle = match timeout_at(in_time(), self.link_to(&host)).await {
                Ok(Ok(link)) => {
                    suspects.remove(&host);
                    return Ok(link);
                }
                Ok(Err(obstacle)) => obstacle,
                Err(_) => Obstacle::silent(&host),
            };
            furthest = furthest.filter(|other: &Obstacle| other.stage >= obstacle.stage).or(Some(obstacle));
        }
        Err(furthest.unwrap_or_else(|| Obstacle::unreachable(servers, "there is no host")))
    }

    async fn hosts(&self) -> Result<Vec<Host>, Obstacle> {
        let Destination { servers, name_server, shuffle, .. } = &self.destination;
        let mut hosts = match servers {
            Servers::Hosts(hosts) => hosts.clone(),
            Servers::Srv(name) => {
                srv::hosts(name, name_server.as_ref()).await.map_err(|error| Obstacle::unreachable(servers, error))?
            }
        };
        if *shuffle {
            hosts.sort_by_cached_key(|_| getrandom::u32().unwrap_or_default());
        }
        Ok(hosts)
    }

    async fn link_to(&self, host: &Host) -> Result<Link, Obstacle> {
        let http = dial::dial(host, &self.destination).await?;
        let version = version::detect(self, &http).await.map_err(|fault| fault.while_connecting(host))?;
        tracing::debug!(%host, version = version.version, "connected to Chronicle");
        Ok(Link { http, version, names: Default::default(), is_abandoned: AtomicBool::new(false) })
    }
}
