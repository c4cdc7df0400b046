//! What the simulated server answers to each RPC.

mod definitions;
mod events;
mod operations;
mod read_models;

use prost::Message;
use tonic::Status;

use super::{Call, Namespace, Release, Store, World};
use crate::chronicle::wire::Verdict;
use crate::chronicle::wire::rpc::{self, Rpc};

type Answer<T = Vec<u8>> = Result<T, Status>;

pub fn to(call: &Call, release: Release, world: &mut World) -> Answer {
    let mut router = Router { call, server: Server { release, world }, answer: None };
    definitions::route(&mut router);
    operations::route(&mut router);
    events::route(&mut router);
    read_models::route(&mut router);
    router.answer.unwrap_or_else(|| Err(Status::unimplemented("Method is unimplemented.")))
}

/// How the server reports an exception in this call.
pub fn exception(call: &Call, release: Release, message: &str) -> Answer {
    let wraps =
        |services: &[&str]| services.iter().any(|service| call.path.starts_with(&format!("{}{service}.", rpc::PREFIX)));
    let newer = ["EventTypes", "Sequences", "ReadModelExplorer", "Identities", "Recommendations", "Alerts"];
    if wraps(&["EventStores", "Namespaces", "Jobs"]) || (release != Release::V16 && wraps(&newer)) {
        return Ok(failed(message).encode_to_vec());
    }
    Err(thrown(message))
}

fn thrown(message: &str) -> Status {
    Status::unknown(format!("Exception was thrown by handler. {message}"))
}

fn failed(message: &str) -> Verdict {
    let exception_stack_trace = "   at Simulation.Execute()".to_owned();
    Verdict { exception_messages: vec![message.to_owned()], exception_stack_trace, ..Default::default() }
}

/// Encodes a repeated field from borrowed items, so that long lists need no copy.
fn repeated<'a, M: Message + 'a>(field: u8, items: impl IntoIterator<Item = &'a M>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for item in items {
        bytes.push(field << 3 | 2);
        // A vector grows, so there is always room.
        let _ = item.encode_length_delimited(&mut bytes);
    }
    bytes
}

struct Router<'a> {
    call: &'a Call,
    server: Server<'a>,
    answer: Option<Answer>,
}

impl Router<'_> {
    fn on<Request: Message + Default, Reply: Message>(
        &mut self,
        rpc: Rpc<Request, Reply>,
        handle: fn(&mut Server, Request) -> Reply,
    ) {
        if self.call.path == rpc.path {
            self.answer = Some(Ok(handle(&mut self.server, self.call.decode()).encode_to_vec()));
        }
    }

    /// For a handler that can fail, or that encodes its own reply.
    fn on_raw<Request: Message + Default, Reply>(
        &mut self,
        rpc: Rpc<Request, Reply>,
        handle: fn(&mut Server, Request) -> Answer,
    ) {
        if self.call.path == rpc.path {
            self.answer = Some(handle(&mut self.server, self.call.decode()));
        }
    }
}

struct Server<'a> {
    release: Release,
    world: &'a mut World,
}

impl Server<'_> {
    /// Naming an unknown store creates it for good.
    fn store(&mut self, name: &str) -> &mut Store {
        if !self.world.stores.contains_key(name) {
            self.world.side_effects.push(format!("created the event store {name}"));
        }
        self.world.store(name)
    }

    /// An unknown namespace reads as empty.
    fn find(&mut self, store: &str, namespace: &str) -> Option<&mut Namespace> {
        self.store(store).namespaces.get_mut(namespace)
    }

    /// Some calls create the namespace that they name.
    fn activate(&mut self, store: &str, namespace: &str) -> &mut Namespace {
        if self.find(store, namespace).is_none() {
            self.world.side_effects.push(format!("created the namespace {namespace} in {store}"));
        }
        self.world.namespace(store, namespace)
    }
}
