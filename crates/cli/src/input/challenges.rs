//! Lists of challenges to watch, one to a line.

use std::path::Path;

use agent_locus::Domain;
use agent_locus::dcv::{
    BindingRequest, Challenge, ChallengeKey, Expected, InvalidChallenge, Token,
};
use anyhow::{Context as _, Result, bail, ensure};

use super::list::{is_wrapping, lines};

/// Room for about a million challenges in their longest form.
const LIMIT_MIB: u64 = 128;

/// What a line may leave out.
pub(crate) struct Defaults {
    pub(crate) key: Option<ChallengeKey>,
    pub(crate) bnd_req: Option<BindingRequest>,
}

pub(crate) fn read(file: &Path, defaults: &Defaults) -> Result<Vec<Expected>> {
    let name = super::name(file);
    let mut all = Vec::new();
    for (number, line) in lines(&super::read_text(file, LIMIT_MIB)?) {
        let words: Vec<_> = line.split(is_wrapping).filter(|word| !word.is_empty()).collect();
        let is_heading =
            all.is_empty() && words.first().is_some_and(|it| it.eq_ignore_ascii_case("domain"));
        if !is_heading {
            all.push(expected(&words, defaults).with_context(|| format!("{name}, line {number}"))?);
        }
    }
    ensure!(!all.is_empty(), "{name} lists no challenge");
    Ok(all)
}

/// A challenge's own text, or a domain followed by a token, a bnd-req or both.
fn expected(words: &[&str], defaults: &Defaults) -> Result<Expected> {
    if words.iter().any(|word| word.contains('=')) {
        let mut challenge: Challenge = words.join(" ").parse()?;
        challenge.bnd_req = challenge.bnd_req.or_else(|| defaults.bnd_req.clone());
        return Ok(challenge.expected());
    }
    let (domain, rest) = words.split_first().context("it is empty")?;
    let domain: Domain = domain.parse()?;
    let mut token = None::<Token>;
    let mut bnd_req = None;
    for word in rest {
        let is_repeated = if word.contains([':', '@']) {
            bnd_req.replace(word.parse()?).is_some()
        } else {
            token.replace(word.parse()?).is_some()
        };
        ensure!(!is_repeated, "a line has one domain, with at most one token and one bnd-req");
    }
    Ok(match (token, &defaults.key, bnd_req.or_else(|| defaults.bnd_req.clone())) {
        (Some(token), _, Some(bnd_req)) => Expected::new(domain, token).bnd_req(bnd_req),
        (Some(token), _, None) => Expected::new(domain, token),
        (None, Some(key), Some(bnd_req)) => Expected::with_key(domain, key, bnd_req),
        (None, Some(_), None) => {
            bail!("it needs a bnd-req, or --bnd-req: {}", InvalidChallenge::BindingRequest)
        }
        (None, None, _) => bail!("it needs a token after its domain, or the issuer's --key"),
    })
}
