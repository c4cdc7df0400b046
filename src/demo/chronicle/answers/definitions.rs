//! The server's version, its names, and what services have registered.

use std::collections::BTreeMap;

use prost::Message;

use super::{Router, Server};
use crate::chronicle::wire::{DescriptorSet, List, Names, Owner, Query, Source, VersionInfo, rpc, v16, v19};
use crate::demo::chronicle::world::event_type;
use crate::demo::chronicle::{Registration, Release};

pub fn route(router: &mut Router) {
    router.on(rpc::VERSION, |server, _| version(server));
    router.on(rpc::DESCRIPTOR_SET, |server, _| {
        let package = if server.release == Release::V16 { "EventSequences" } else { "Sequences" };
        DescriptorSet {
            schema_definition: format!("syntax = \"proto3\";\npackage Cratis.Chronicle.Contracts.{package};\n"),
        }
    });
    router.on(rpc::EVENT_STORES, |server, _| names(server.release, server.world.stores.keys()));
    router.on(rpc::NAMESPACES, |server, request| {
        names(server.release, server.store(&request.event_store).namespaces.keys())
    });
    router
        .on(rpc::PROJECTIONS, |server, request| List { items: server.store(&request.event_store).projections.clone() });
    router
        .on(rpc::READ_MODELS, |server, request| List { items: server.store(&request.event_store).read_models.clone() });
    if router.server.release == Release::V16 {
        router.on(rpc::EVENT_TYPES_16, |server, request| first_generations(server, &request.event_store, None));
        router.on(rpc::GENERATIONS_16, |server, request| {
            first_generations(server, &request.event_store, Some(&request.event_type_id))
        });
        return;
    }
    router.on(rpc::EVENT_TYPES_19, |server, request| {
        let mut all: Vec<_> = server.store(&request.event_store).event_types.iter().collect();
        all.sort_by_key(|registered| registered.generation);
        let latest: BTreeMap<_, _> = all.into_iter().map(|registered| (&registered.id, registered)).collect();
        Query { data: latest.into_values().map(details).collect() }
    });
    router.on(rpc::GENERATIONS_19, |server, request| {
        let all = server.store(&request.event_store).event_types.iter();
        Query { data: all.filter(|registered| registered.id == request.event_type_id).map(details).collect() }
    });
}

fn version(server: &Server) -> VersionInfo {
    let (number, protocol) = match server.release {
        Release::V16 => ("16.37.1", ""),
        Release::V19 => ("19.153.0", "19.153.0"),
        Release::EarlyV19 => ("19.56.0", "19.56.0"),
    };
    VersionInfo {
        version: server.world.version.clone().unwrap_or_else(|| format!("{number}-simulated")),
        commit_sha: "none: this is Sluice's simulation of Chronicle".to_owned(),
        protocol_version: protocol.to_owned(),
    }
}

fn names<'a>(release: Release, names: impl Iterator<Item = &'a String>) -> Names {
    let encode = |name: &String| match release {
        Release::V16 => name.as_bytes().to_vec(),
        _ => v19::Named { name: name.clone(), id: name.clone() }.encode_to_vec(),
    };
    Names { data: names.map(encode).collect() }
}

/// On MongoDB, generation 16 reports generation 1 of every type, even when asked for all.
fn first_generations(server: &mut Server, store: &str, only: Option<&str>) -> List<v16::Registration> {
    let all = server.store(store).event_types.iter();
    let first = all.filter(|registered| registered.generation == 1 && only.is_none_or(|id| id == registered.id));
    let items =
        first.map(|each| v16::Registration { event_type: Some(event_type(&each.id, 1)), schema: each.schema.clone() });
    List { items: items.collect() }
}

fn details(registered: &Registration) -> v19::EventTypeDetails {
    v19::EventTypeDetails {
        event_type: Some(event_type(&registered.id, registered.generation)),
        owner: Owner::Client.into(),
        source: Source::Code.into(),
        schema: registered.schema.clone(),
    }
}
