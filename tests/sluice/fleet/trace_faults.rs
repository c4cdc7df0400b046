//! A trace store that is not there yet, refuses our token, or breaks off in the middle of a trace.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::json;
use sluice::demo::fleet::jaeger::{Part, routes};
use tokio::net::TcpSocket;

use super::jaeger::{serve, span};
use crate::support::{Answer, Client, Deployment};

#[derive(Clone, Copy, Debug)]
enum Fault {
    WantsAnotherToken,
    // These come after the first span.
    Resets,
    EndsWithoutStatus,
    Hangs,
}

/// Has one trace of two spans, which are long enough to be sent apart.
fn store(fault: Arc<Mutex<Option<Fault>>>) -> Router {
    let part = |id| Part::new("till", vec![span(1, id, id - 1, &"x".repeat(100_000), (0, 1))]);
    routes(vec![vec![part(1), part(2)]]).layer(from_fn(move |request: Request, next: Next| {
        let fault = *fault.lock().unwrap();
        async move {
            let wanted = if matches!(fault, Some(Fault::WantsAnotherToken)) { "Bearer other" } else { "Bearer ours" };
            if request.headers()["authorization"] != wanted {
                return axum::http::StatusCode::UNAUTHORIZED.into_response();
            }
            let response = next.run(request).await;
            let Some(fault) = fault else { return response };
            let end = stream::once(tokio::time::sleep(Duration::from_millis(50))).filter_map(move |()| async move {
                match fault {
                    Fault::Resets => Some(Err(axum::Error::new(io::Error::other("cut")))),
                    Fault::Hangs => std::future::pending().await,
                    _ => None,
                }
            });
            response.map(|body| Body::from_stream(body.into_data_stream().take(1).chain(end)))
        }
    }))
}

fn launch(deployment: &Deployment, address: std::net::SocketAddr) -> Client {
    deployment
        .launch(json!({ "Traces": { "Address": format!("http://{address}"), "Token": "ours", "TimeoutSeconds": 2 } }))
}

fn trace(client: &mut Client) -> Answer {
    client.call("get_trace", json!({ "traceId": "1" }))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "elsewhere such a port may not refuse at once")]
fn a_store_that_refuses_connections_at_start_is_used_once_it_listens() {
    // Bound but not listening, so no other test can take the port.
    let (socket, deployment) = (TcpSocket::new_v4().unwrap(), Deployment::new(json!({})));
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut client = launch(&deployment, socket.local_addr().unwrap());
    trace(&mut client).ends("unavailable").says("refused");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(async { socket.listen(8) }).unwrap();
    runtime.spawn(sluice::base::listener::serve(listener, None, store(Arc::default())));
    trace(&mut client).ends("ok");
}

#[test]
fn a_refused_token_or_a_broken_stream_gives_no_trace_and_the_next_call_a_whole_one() {
    let (fault, deployment) = (Arc::new(Mutex::new(None)), Deployment::new(json!({})));
    let (_runtime, address) = serve(store(fault.clone()));
    let mut client = launch(&deployment, address);
    for (next, code) in [
        (Fault::WantsAnotherToken, "backend_denied"),
        (Fault::Resets, "unavailable"),
        (Fault::EndsWithoutStatus, "unavailable"),
        (Fault::Hangs, "timeout"),
    ] {
        *fault.lock().unwrap() = Some(next);
        assert_eq!(trace(&mut client).ending(), code, "{next:?}");
        if !matches!(next, Fault::Hangs) {
            client.call("query_recent_traces", json!({ "serviceName": "till" })).ends(code);
        }
        *fault.lock().unwrap() = None;
        trace(&mut client).says(r#""partial":false"#).says("0000000000000002");
    }
}
