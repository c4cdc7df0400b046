//! Calls on the connection: each has a deadline, a read may be repeated, and a write never is.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tokio::time::timeout;

use super::{Connection, Fault, Generation, Host, Http, Link, Protection, ServerVersion};
use crate::base::entries::{self, EVERY_LEVEL, MOST_ENTRIES};
use crate::base::{Failure, Result};
use crate::chronicle::wire::Verdict;
use crate::chronicle::wire::fields::decoded;
use crate::chronicle::wire::rpc::Rpc;

/// Raising `MaxReplyBytes` raises the number of entries too, by one for so many bytes.
const BYTES_PER_ENTRY: usize = 128;

/// What a remembered name is the name of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Store,
    Namespace,
    EventType,
    Sequence,
    ReadModel,
}

/// The connection as one tool call sees it. It outlives a reconnection, but not a change of generation.
#[derive(Clone)]
pub struct Session<'a> {
    connection: &'a Connection,
    link: Arc<Link>,
}

impl<'a> Session<'a> {
    pub(super) fn new(connection: &'a Connection, link: Arc<Link>) -> Self {
        Self { connection, link }
    }

    pub fn version(&self) -> &ServerVersion {
        &self.link.version
    }

    pub fn generation(&self) -> Generation {
        self.link.version.generation
    }

    pub fn peer(&self) -> (&Host, Protection) {
        (&self.link.http.host, self.link.http.protection)
    }

    pub fn knows(&self, kind: Kind, store: &str, name: &str) -> bool {
        self.link.names.read().get(&kind).and_then(|stores| stores.get(store)).is_some_and(|names| names.contains(name))
    }

    /// In no order.
    pub fn known(&self, kind: Kind, store: &str) -> Vec<String> {
        self.link.names.read().get(&kind).and_then(|stores| stores.get(store)).into_iter().flatten().cloned().collect()
    }

    pub fn remember(&self, kind: Kind, store: &str, names: &[String]) {
        self.link.names.write().entry(kind).or_default().entry(store.into()).or_default().extend(names.iter().cloned());
    }

    pub async fn read<Q: Message, R: Message + Default>(&self, rpc: &Rpc<Q, R>, request: Q) -> Result<R, Fault> {
        let request = request.encode_to_vec().into();
        self.connection.decode(rpc, Box::pin(self.read_bytes(rpc.path, request)).await?)
    }

    /// The reply undecoded, for a caller that reads so many `levels` of it in place.
    pub async fn read_encoded<Q: Message, R>(
        &self,
        rpc: &Rpc<Q, R>,
        request: Q,
        levels: usize,
    ) -> Result<Bytes, Fault> {
        let reply = Box::pin(self.read_bytes(rpc.path, request.encode_to_vec().into())).await?;
        self.connection.check(rpc, &reply, levels).map(|()| reply)
    }

    pub(in crate::chronicle) async fn write<Q: Message, R: Message + Default>(
        &self,
        rpc: &Rpc<Q, R>,
        request: Q,
    ) -> Result<R> {
        let request = request.encode_to_vec().into();
        self.connection.decode(rpc, Box::pin(self.write_bytes(rpc.path, request)).await?).map_err(Fault::after_write)
    }

    async fn read_bytes(&self, path: &'static str, request: Bytes) -> Result<Bytes, Fault> {
        let attempt = async || {
            let link = self.usable_link().await?;
            self.within_deadline(&link, self.connection.ask(&link.http, path, request.clone())).await
        };
        match attempt().await {
            // A connection that died while idle shows it only now.
            Err(Fault::Lost(_)) => attempt().await,
            reply => reply,
        }
    }

    async fn write_bytes(&self, path: &'static str, request: Bytes) -> Result<Bytes> {
        let Connection { tokens, destination, .. } = self.connection;
        let link = self.usable_link().await?;
        let token = self.within_deadline(&link, tokens.current(&link.http, destination)).await?;
        let reply = self.within_deadline(&link, link.http.call(path, token, request)).await;
        reply.map_err(Fault::after_write)
    }

    async fn usable_link(&self) -> Result<Arc<Link>, Fault> {
        let link = if self.link.is_usable() { self.link.clone() } else { self.connection.link().await? };
        if link.version.generation != self.generation() {
            return Err(Failure::unavailable("Chronicle changed its version during this call. Call again.").into());
        }
        Ok(link)
    }

    async fn within_deadline<T>(&self, link: &Link, call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let deadline = self.connection.destination.call_timeout;
        let result = timeout(deadline, call).await.unwrap_or(Err(Fault::Timeout));
        if matches!(result, Err(Fault::Timeout | Fault::Lost(_) | Fault::Unavailable(_))) {
            link.abandon();
        }
        result
    }
}

impl Connection {
    /// A read. A server that restarted has forgotten our token, so a refusal earns one new token.
    pub(super) async fn ask(&self, http: &Http, path: &'static str, request: Bytes) -> Result<Bytes, Fault> {
        let token = self.tokens.current(http, &self.destination).await?;
        match http.call(path, token.clone(), request.clone()).await {
            Err(Fault::Unauthenticated) if self.tokens.forget(token.as_ref(), &self.destination.credentials).await => {
                http.call(path, self.tokens.current(http, &self.destination).await?, request).await
            }
            reply => reply,
        }
    }

    pub(super) fn decode<Q, R: Message + Default>(&self, rpc: &Rpc<Q, R>, reply: Bytes) -> Result<R, Fault> {
        self.check(rpc, &reply, EVERY_LEVEL)?;
        Ok(decoded(&reply)?)
    }

    fn check<Q, R>(&self, rpc: &Rpc<Q, R>, reply: &[u8], levels: usize) -> Result<(), Fault> {
        let most_entries = MOST_ENTRIES.max(self.destination.max_reply_bytes / BYTES_PER_ENTRY);
        if !entries::has_at_most(reply, most_entries, levels) {
            return Err(Fault::TooLarge);
        }
        if rpc.has_verdict { accept(reply) } else { Ok(()) }
    }
}

/// A failed query has no data, just like an empty one. Only the verdict tells them apart.
fn accept(reply: &[u8]) -> Result<(), Fault> {
    let verdict: Verdict = decoded(reply)?;
    if verdict.is_authorized == Some(false) {
        Err(Fault::Forbidden)
    } else if let Some(validation) = verdict.validation_results.into_iter().next() {
        Err(Fault::Rejected(validation.message))
    } else {
        verdict.exception_messages.into_iter().next_back().map_or(Ok(()), |message| Err(Fault::Threw(message)))
    }
}
