//! The plainest gRPC client of the simulator: what its own tests speak through, and what benchmarks compare with.

use bytes::Bytes;
use futures_util::future::try_join_all;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use prost::Message;
use tokio::runtime::Runtime;
use tonic::Status;
use tonic::transport::Channel;
use tower::ServiceExt;

use super::service::{FRAME_HEADER_BYTES, frame_header};
use super::{API_KEY, Call, Simulator};
use crate::base::grpc::Address;
use crate::base::tls::{self, Checks, Trust};
use crate::base::{Failure, Result};
use crate::chronicle::wire::rpc::Rpc;

/// Its methods block, so it is not for use inside a runtime.
pub struct Direct {
    runtime: Runtime,
    channel: Channel,
}

impl Direct {
    pub fn to(simulator: &Simulator) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::unavailable(error.to_string()))?;
        let tls = tls::client_config(Trust { checks: Checks::Nothing, ..Default::default() }, None)?;
        let address = Address { host: "127.0.0.1".to_owned(), port: simulator.port(), tls: Some(tls.into()) };
        let channel = runtime.block_on(async { address.channel() })?;
        Ok(Self { runtime, channel })
    }

    pub fn ask<Request: Message, Reply: Message + Default>(
        &self,
        rpc: &Rpc<Request, Reply>,
        request: Request,
    ) -> Result<Reply, Status> {
        let reply = self.runtime.block_on(self.send(rpc.path, &request.encode_to_vec()))?;
        Reply::decode(reply).map_err(|error| Status::data_loss(error.to_string()))
    }

    /// Makes these calls again, all at once, and receives their replies without decoding them.
    pub fn repeat(&self, calls: &[Call]) -> Result<(), Status> {
        self.runtime.block_on(try_join_all(calls.iter().map(|call| self.send(&call.path, &call.request)))).map(drop)
    }

    async fn send(&self, path: &str, message: &[u8]) -> Result<Bytes, Status> {
        let body = Bytes::from([&frame_header(message.len() as u32), message].concat());
        let request = http::Request::post(path)
            .header(CONTENT_TYPE, "application/grpc")
            .header(AUTHORIZATION, format!("Bearer {API_KEY}"))
            .body(tonic::body::Body::new(Full::new(body)))
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        let response =
            self.channel.clone().oneshot(request).await.map_err(|error| Status::unavailable(error.to_string()))?;
        if let Some(status) = Status::from_header_map(response.headers()) {
            return Err(status);
        }
        let framed = response.into_body().collect().await?.to_bytes();
        let is_whole = framed.len() >= FRAME_HEADER_BYTES;
        is_whole.then(|| framed.slice(FRAME_HEADER_BYTES..)).ok_or_else(|| Status::data_loss("no message"))
    }
}
