//! A capability descriptor, which may well be an A2A card.

use agent_locus_core::{Endpoint, Problem, ProblemKind, Protocol};
use url::Url;

use super::names::PROTOCOLS;
use crate::sources::a2a::card;
use crate::sources::json::{self, labels, list, text};
use crate::sources::profile::Profile;
use crate::sources::{auth, distinct, malformed, signaling};

/// Any number of records may name one descriptor, and each gets a copy of what it says.
const MAX_CARD_ENDPOINTS: usize = 16;
const MAX_URL_BYTES: usize = 2048;

pub(super) struct Descriptor {
    pub(super) profile: Profile,
    paths: Vec<(Protocol, String)>,
    /// Its endpoints, if it is a card.
    card_endpoints: Option<Vec<Endpoint>>,
}

impl Descriptor {
    pub(super) fn read(bytes: &[u8], base: &Url) -> Result<Self, Problem> {
        let json = json::parse(bytes)?;
        if !json.is_object() {
            return Err(Problem::new(ProblemKind::NotAnAgent, "it is not a JSON object"));
        }
        let capabilities = distinct(labels(list(&json, "capabilities"), &["name", "id"]));
        let one = |name| text(&json, &[name]).map(Into::into);
        let profile = Profile {
            capabilities: if capabilities.is_empty() {
                card::skill_ids(&json)
            } else {
                capabilities
            },
            tags: distinct(labels(list(&json, "useCases"), &[]).chain(card::skill_tags(&json))),
            auth: auth::declared_in(&json),
            description: one("description"),
            version: one("version"),
            category: one("category"),
            jurisdiction: one("jurisdiction"),
            honored_selectors: signaling::honored_selectors(&json),
        };
        let paths = PROTOCOLS.into_iter().filter_map(|protocol| {
            let path = text(&json["endpoints"], &[protocol.as_str()])?;
            (path.len() <= MAX_URL_BYTES).then(|| (protocol, path.to_owned()))
        });
        let card_endpoints = card::read(&json, Some(base)).ok().map(|card| {
            let usable = card.endpoints.into_iter().filter(|it| it.url.len() <= MAX_URL_BYTES);
            usable.take(MAX_CARD_ENDPOINTS).collect()
        });
        Ok(Self { profile, paths: paths.collect(), card_endpoints })
    }

    pub(super) fn is_card(&self) -> bool {
        self.card_endpoints.is_some()
    }

    /// Where on the origin of `bare` to call. Only the DNS record can choose the host and port.
    pub(super) fn refine(
        &self,
        bare: &Endpoint,
        protocol: &Protocol,
    ) -> Result<Vec<Endpoint>, Problem> {
        let origin = bare.parsed().ok_or_else(|| malformed("the record's target is not a host"))?;
        let is_here = |url: &Url| url.origin() == origin.origin();

        let of_card = self.card_endpoints.iter().flatten().filter(|_| *protocol == Protocol::A2a);
        let of_card: Vec<_> =
            of_card.filter(|it| it.parsed().as_ref().is_some_and(is_here)).cloned().collect();
        if !of_card.is_empty() {
            return Ok(of_card);
        }
        let mut endpoint = bare.clone();
        if let Some((_, path)) = self.paths.iter().find(|(of, _)| of == protocol) {
            endpoint.url =
                origin.join(path).ok().filter(is_here).map(Into::into).ok_or_else(|| {
                    malformed(format!(
                        "endpoints.{protocol} is ignored: it leads away from {}",
                        bare.url
                    ))
                })?;
        }
        Ok(vec![endpoint])
    }
}
