//! The checks that every answer passes before it is kept, whichever source or store it came from.

use std::collections::HashMap;

use agent_locus_core::{
    AddressPolicy, Agent, AgentId, Answer, Document, Endpoint, Finding, Listing, Misadvertised,
    PinClaims, Problem, ProblemKind, SourceId, Target, Tools,
};
use smol_str::SmolStr;

const MAX_AGENTS: usize = 10_000;
const MAX_ENDPOINTS: usize = 32;
const MAX_URL_BYTES: usize = 4096;
/// Large OpenAPI descriptions have a few thousand operations.
const MAX_LIST_ITEMS: usize = 20_000;
const MAX_NAME_BYTES: usize = 256;
const MAX_TEXT_BYTES: usize = 4096;
const MAX_NOTES: usize = 32;

/// Attributes `answer` to its source, gives its agents their ids, and holds it to the limits and the policy.
pub(crate) fn admit(
    mut answer: Answer,
    target: &Target,
    source: &SourceId,
    policy: &AddressPolicy,
) -> Answer {
    let count = |finding: &Finding| match finding {
        Finding::Found(agents, _) | Finding::Failed { partial: Some((agents, _)), .. } => {
            agents.len().max(1)
        }
        Finding::Refused { claimed, .. } => claimed.len().max(1),
        _ => 1,
    };
    if answer.items.iter().map(|item| count(&item.finding)).sum::<usize>() > MAX_AGENTS {
        let problem =
            Problem::new(ProblemKind::TooLarge, format!("it lists more than {MAX_AGENTS} agents"));
        answer.listing = Listing::Failed(problem);
        answer.items.clear();
    }
    let secrets = std::mem::take(&mut answer.secrets);
    let attribute = |problem: &mut Problem| {
        problem.source = source.clone();
        secrets.redact_problem(problem);
    };
    let attribute_notes = |notes: &mut Vec<Problem>| {
        if notes.len() > MAX_NOTES {
            let more = format!("{} more problems are not shown", notes.len() - MAX_NOTES);
            notes.truncate(MAX_NOTES);
            notes.push(Problem::new(ProblemKind::TooLarge, more));
        }
        for note in notes {
            attribute(note);
        }
    };

    let mut namesakes = HashMap::new();
    let mut identify = |agent: &mut Agent| {
        let first = AgentId::new(target, source, agent, 0);
        let before = *namesakes.entry(first).and_modify(|count| *count += 1).or_insert(0);
        agent.id = if before == 0 { first } else { AgentId::new(target, source, agent, before) };
        agent.sources = vec![source.clone()];
    };
    for item in &mut answer.items {
        if let Finding::Found(agents, freshness) = &mut item.finding
            && let Some(problem) = agents.iter().find_map(excess_of)
        {
            let partial = Some((std::mem::take(agents), *freshness));
            item.finding = Finding::Failed { problem, partial };
        }
        if let Finding::Failed { problem, .. } | Finding::Refused { problem, .. } =
            &mut item.finding
        {
            attribute(problem);
        }
        if let Finding::Found(_, freshness)
        | Finding::Failed { partial: Some((_, freshness)), .. } = &mut item.finding
        {
            freshness.may_be_stored &= !answer.is_private;
        }
        match &mut item.finding {
            Finding::Found(agents, _) | Finding::Failed { partial: Some((agents, _)), .. } => {
                for agent in agents.iter_mut() {
                    identify(agent);
                }
                agents.retain_mut(|agent| vet(agent, policy, &mut item.notes));
                item.notes.splice(..0, agents.iter().flat_map(Agent::homographs));
            }
            Finding::Refused { claimed, .. } => {
                for agent in claimed {
                    cut_to_size(agent);
                    drop_document_bytes(agent);
                    agent.tools = Tools::default();
                }
            }
            _ => {}
        }
        if let Some(problem) = &mut item.not_found {
            attribute(problem);
        }
        attribute_notes(&mut item.notes);
    }
    if let Listing::Failed(problem) = &mut answer.listing {
        attribute(problem);
    }
    if let Some(problem) = &mut answer.not_found {
        attribute(problem);
    }
    attribute_notes(&mut answer.notes);
    answer
}

/// Cuts `agent` to size and drops the endpoints that the policy forbids. False if none is left.
pub(crate) fn vet(agent: &mut Agent, policy: &AddressPolicy, notes: &mut Vec<Problem>) -> bool {
    cut_to_size(agent);
    let name = &agent.name;
    let document = agent.document.as_ref();
    if agent.endpoints.is_empty() {
        notes.push(Problem::new(ProblemKind::Malformed, "it has no endpoint").about(name));
    }
    let mut is_permitted = |endpoint: &Endpoint| {
        let verdict = match endpoint.url.len() {
            ..=MAX_URL_BYTES => {
                policy.check_endpoint(endpoint).map_err(|it| advised(it, endpoint, document))
            }
            _ => Err(Problem::new(
                ProblemKind::TooLarge,
                format!("longer than {MAX_URL_BYTES} bytes"),
            )),
        };
        verdict
            .map_err(|problem| notes.push(problem.about(format_args!("endpoint of {name}"))))
            .is_ok()
    };
    agent.endpoints.retain(&mut is_permitted);
    for (_, endpoints) in &mut agent.capability_endpoints {
        endpoints.retain(&mut is_permitted);
    }
    !agent.endpoints.is_empty()
}

/// The policy's `refusal`, with advice if the endpoint looks like a slip in `document`.
fn advised(refusal: Problem, endpoint: &Endpoint, document: Option<&Document>) -> Problem {
    let served_at = document.and_then(|document| document.url.parse().ok());
    match served_at.and_then(|url| Misadvertised::of(endpoint, Some(&url))) {
        Some(slip) => slip.explain(endpoint, Some(refusal)),
        None => refusal,
    }
}

/// What [`cut_to_size`] would take from `agent` that a query could be looking for.
fn excess_of(agent: &Agent) -> Option<Problem> {
    let lists = [
        ("endpoints", agent.endpoints.len(), MAX_ENDPOINTS),
        ("capabilities", agent.capabilities.len(), MAX_LIST_ITEMS),
        ("tags", agent.tags.len(), MAX_LIST_ITEMS),
        ("kinds of authentication", agent.auth.len(), MAX_LIST_ITEMS),
    ];
    let (what, count, limit) = lists.into_iter().find(|(_, count, limit)| count > limit)?;
    let message = format!("only {limit} of an agent's {count} {what} are kept");
    Some(Problem::new(ProblemKind::TooLarge, message))
}

fn cut_to_size(agent: &mut Agent) {
    fn cut(text: &mut SmolStr, limit: usize) {
        if text.len() > limit {
            *text = text[..text.floor_char_boundary(limit)].into();
        }
    }
    fn start_if_long(token: &str) -> Option<&str> {
        (token.len() > MAX_NAME_BYTES).then(|| &token[..token.floor_char_boundary(MAX_NAME_BYTES)])
    }
    cut(&mut agent.name, MAX_NAME_BYTES);
    if let Some(oauth) = &mut agent.oauth {
        // Part of a URL would be another URL.
        oauth.issuer.take_if(|url| url.len() > MAX_TEXT_BYTES);
        oauth.token_endpoint.take_if(|url| url.len() > MAX_TEXT_BYTES);
    }
    let scopes = agent.oauth.as_mut().map(|oauth| &mut oauth.scopes);
    for list in
        [&mut agent.capabilities, &mut agent.tags, &mut agent.auth].into_iter().chain(scopes)
    {
        list.truncate(MAX_LIST_ITEMS);
        list.shrink_to_fit();
        for text in list {
            cut(text, MAX_NAME_BYTES);
        }
    }
    let Agent { description, version, category, realm, policy, jurisdiction, dialect, .. } = agent;
    for text in
        [description, version, category, realm, policy, jurisdiction, dialect].into_iter().flatten()
    {
        cut(text, MAX_TEXT_BYTES);
    }
    agent.capability_endpoints.truncate(MAX_LIST_ITEMS);
    for (capability, endpoints) in &mut agent.capability_endpoints {
        cut(capability, MAX_NAME_BYTES);
        endpoints.truncate(MAX_ENDPOINTS);
    }
    agent.endpoints.truncate(MAX_ENDPOINTS);
    agent.endpoints.shrink_to_fit();
    let elsewhere = agent.capability_endpoints.iter_mut().flat_map(|(_, endpoints)| endpoints);
    for endpoint in agent.endpoints.iter_mut().chain(elsewhere) {
        for text in endpoint.tenant.iter_mut().chain(&mut endpoint.protocol_version) {
            cut(text, MAX_TEXT_BYTES);
        }
        if let Some(start) = endpoint.binding.as_ref().and_then(|it| start_if_long(it.as_str())) {
            endpoint.binding = Some(start.into());
        }
    }
    if let Some(start) = start_if_long(agent.protocol.as_str()) {
        agent.protocol = start.into();
    }
    for text in agent.honored_selectors.iter_mut().flatten() {
        cut(text, MAX_NAME_BYTES);
    }
}

pub(crate) fn drop_document_bytes(agent: &mut Agent) {
    if let Some(document) = &mut agent.document {
        document.body = None;
    }
}

const PER_ALLOCATION: usize = 24;

/// Roughly the memory that `agent` holds, without its tools and its document's bytes.
pub(crate) fn agent_bytes(agent: &Agent) -> usize {
    let Agent { description, version, category, realm, policy, jurisdiction, .. } = agent;
    let texts = [description, version, category, realm, policy, jurisdiction].into_iter().flatten();
    let lists = agent
        .capabilities
        .iter()
        .chain(&agent.tags)
        .chain(&agent.auth)
        .chain(
            agent
                .oauth
                .iter()
                .flat_map(|it| it.issuer.iter().chain(&it.token_endpoint).chain(&it.scopes)),
        )
        .chain(agent.honored_selectors.iter().flatten());
    size_of::<Agent>()
        + size_of::<PinClaims>()
        + 9 * PER_ALLOCATION
        + texts.chain([&agent.name]).map(heap_bytes).sum::<usize>()
        + lists.map(|text| size_of::<SmolStr>() + heap_bytes(text)).sum::<usize>()
        + agent.all_endpoints().map(endpoint_bytes).sum::<usize>()
        + agent.document.as_ref().map_or(0, |document| document.url.len() + 3 * PER_ALLOCATION)
}

pub(crate) fn endpoint_bytes(endpoint: &Endpoint) -> usize {
    let texts = endpoint.tenant.iter().chain(&endpoint.protocol_version).map(heap_bytes);
    size_of::<Endpoint>() + PER_ALLOCATION + endpoint.url.len() + texts.sum::<usize>()
}

fn heap_bytes(text: &SmolStr) -> usize {
    if text.is_heap_allocated() { text.len() + 2 * PER_ALLOCATION } else { 0 }
}
