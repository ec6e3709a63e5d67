//! Connects hickory's server to the lab's answers.

use std::sync::Arc;

use agent_locus_edns::OPTION_CODE;
use hickory_server::{
    net::{runtime::Time, xfer::Protocol},
    proto::{
        op::{Edns, Header, HeaderCounts, Metadata, OpCode, ResponseCode},
        rr::rdata::opt::EdnsOption,
    },
    server::{Request, RequestHandler, ResponseHandler, ResponseInfo},
    zone_handler::MessageResponseBuilder,
};

use super::{Dns, DnsQuery, Transport, name, resolver::Reply, zone::Answer};
use crate::control::{Tasks, Wait};

/// A client may offer more than a datagram can carry.
const MAX_UDP_PAYLOAD: u16 = 4096;

pub(crate) struct Handler {
    dns: Arc<Dns>,
    tasks: Tasks,
}

impl Handler {
    pub(crate) fn new(dns: Arc<Dns>, tasks: Tasks) -> Self {
        Self { dns, tasks }
    }

    fn prepare(&self, request: &Request) -> Option<(Reply, Wait)> {
        let reject = |code| Some((Answer::failure(code).into(), Wait::default()));
        let [question] = request.queries.queries() else { return reject(ResponseCode::FormErr) };
        if request.metadata.op_code != OpCode::Query {
            return reject(ResponseCode::NotImp);
        }
        let hint = request.edns.as_ref().and_then(|edns| edns.option(OPTION_CODE.into()));
        let query = DnsQuery {
            name: name::spell(question.name()),
            record_type: question.query_type(),
            transport: match request.protocol() {
                Protocol::Udp => Transport::Udp,
                _ => Transport::Tcp,
            },
            source_port: request.src().port(),
            hint: hint.and_then(|option| option.try_into().ok()),
            dnssec_ok: request.edns.as_ref().is_some_and(|edns| edns.flags().dnssec_ok),
            checking_disabled: request.metadata.checking_disabled,
        };
        self.dns.receive(question.name(), query)
    }
}

#[async_trait::async_trait]
impl RequestHandler for Handler {
    async fn handle_request<R: ResponseHandler, T: Time>(
        &self,
        request: &Request,
        client: R,
    ) -> ResponseInfo {
        match self.prepare(request) {
            Some((reply, wait)) if wait.is_nothing() => send(reply, request, client).await,
            // hickory takes a connection's queries in turn: waiting here would stall the rest.
            Some((reply, wait)) => {
                let bytes = request.as_slice().to_vec();
                if let Ok(request) = Request::from_bytes(bytes, request.src(), request.protocol()) {
                    self.tasks.spawn(async move {
                        wait.over().await;
                        send(reply, &request, client).await;
                    });
                }
            }
            None => {}
        }
        // The server discards this.
        Header { metadata: request.metadata, counts: HeaderCounts::default() }.into()
    }
}

async fn send(reply: Reply, request: &Request, mut client: impl ResponseHandler) {
    let Reply { answer, proofs, additionals, echo, authoritative, authentic } = reply;
    let mut metadata = Metadata::response_from_request(&request.metadata);
    metadata.response_code = answer.code;
    metadata.authoritative = authoritative;
    metadata.authentic_data = authentic;
    metadata.recursion_available = true;

    let edns = request.edns.is_some().then(|| {
        let mut edns = Edns::new();
        // hickory truncates at the size that the response names.
        edns.set_max_payload(request.max_payload().min(MAX_UDP_PAYLOAD));
        if let Some(echo) = echo {
            edns.options_mut().insert(EdnsOption::Unknown(OPTION_CODE, echo));
        }
        edns
    });
    let response = MessageResponseBuilder::new(&request.queries, edns.as_ref()).build(
        metadata,
        &answer.records,
        &proofs,
        &answer.soa,
        &additionals,
    );
    // The client may have given up, which is its right.
    let _ = client.send_response(response).await;
}
