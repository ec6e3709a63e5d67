//! A description without its responses, and with its schemas and parameters unparsed. Those are nearly
//! all of its bytes.

use std::collections::BTreeMap;

use agent_locus_core::{Problem, ProblemKind};
use agent_locus_net::parse::budget::Budget;
use serde_json::Value;
use url::Url;

use super::reference::Reference;
use super::{description, syntax};
use crate::sources::common::inspection::{MAX_CAPABILITIES, MAX_ENDPOINTS};
use crate::sources::common::prune::Keep::{self, Each, Fields, Scalar, Text, Verbatim};
use crate::sources::common::prune::{Pruner, Targets};
use crate::sources::{Inspection, malformed};

const MAX_REFERENCE_HOPS: usize = 8;
/// For lists that have a few items in practice, such as the tags of one operation.
const MAX_ITEMS: usize = 1024;

const SCOPES: Keep = Each(MAX_ITEMS, &Scalar);
const SECURITY: Keep = Each(MAX_ITEMS, &Each(MAX_ITEMS, &SCOPES));
const FLOWS: Keep = Each(MAX_ITEMS, &Fields(&[("tokenUrl", Scalar), ("scopes", SCOPES)]));
const SCHEME: Keep = Fields(&[
    ("type", Scalar),
    ("scheme", Scalar),
    ("flows", FLOWS),
    ("oauth2MetadataUrl", Scalar),
    ("openIdConnectUrl", Scalar),
    ("tokenUrl", Scalar),
    ("scopes", SCOPES),
]);
const SCHEMES: Keep = Each(MAX_ITEMS, &SCHEME);
const VARIABLES: Keep = Each(MAX_ITEMS, &Fields(&[("default", Scalar)]));
const SERVERS: Keep = Each(MAX_ENDPOINTS, &Fields(&[("url", Scalar), ("variables", VARIABLES)]));
const MEDIA_TYPES: Keep = Each(MAX_ITEMS, &Scalar);
const TEXTS: Keep = Each(usize::MAX, &Text);
const COMPONENTS: Keep = Fields(&[
    ("securitySchemes", SCHEMES),
    ("schemas", TEXTS),
    ("parameters", TEXTS),
    ("requestBodies", TEXTS),
]);
const OPERATION: Keep = Fields(&[
    ("operationId", Scalar),
    ("summary", Scalar),
    ("description", Scalar),
    ("parameters", Text),
    ("requestBody", Text),
    ("consumes", MEDIA_TYPES),
    ("tags", Each(MAX_ITEMS, &Scalar)),
    ("security", SECURITY),
    ("servers", SERVERS),
]);
const PATH_ITEM: Keep = Fields(&[
    ("servers", SERVERS),
    ("parameters", Text),
    ("get", OPERATION),
    ("put", OPERATION),
    ("post", OPERATION),
    ("delete", OPERATION),
    ("options", OPERATION),
    ("head", OPERATION),
    ("patch", OPERATION),
    ("trace", OPERATION),
    ("query", OPERATION),
    ("additionalOperations", Each(MAX_ITEMS, &OPERATION)),
]);
const INFO: Keep = Fields(&[
    ("title", Scalar),
    // Read as a number, YAML's `version: 1.10` would become 1.1.
    ("version", Verbatim),
    ("summary", Scalar),
    ("description", Scalar),
]);
const OUTLINE: Keep = Fields(&[
    ("openapi", Scalar),
    ("swagger", Scalar),
    ("info", INFO),
    ("servers", SERVERS),
    ("schemes", Each(MAX_ITEMS, &Scalar)),
    ("host", Scalar),
    ("basePath", Scalar),
    ("paths", Each(MAX_CAPABILITIES, &PATH_ITEM)),
    ("security", SECURITY),
    ("securityDefinitions", SCHEMES),
    ("components", COMPONENTS),
    ("consumes", MEDIA_TYPES),
    ("definitions", TEXTS),
    ("parameters", TEXTS),
]);

/// A description, into which the referents of its `$ref`s are copied as their files are read.
pub(crate) struct Outline {
    pub(super) api: Value,
    pub(super) budget: Budget,
    /// The size of the description's own file.
    bytes: usize,
    base: Option<Url>,
    /// The references that wait for each file on the description's own origin.
    waiting: BTreeMap<Url, Vec<Reference>>,
    /// What has been left out so far. It has no agents.
    report: Inspection,
    /// Why a reference to the API's servers was not followed.
    pub(super) unread_servers: Option<Problem>,
}

impl Outline {
    /// The description in `text`, with the references within that text followed.
    pub(in crate::sources) fn parse(
        text: &str,
        base: Option<&Url>,
        budget: &Budget,
    ) -> Result<Self, Problem> {
        let mut parsed = syntax::parse(text, OUTLINE, None, budget)?;
        let mut references = Vec::new();
        if text.contains("$ref") {
            let place = &mut String::new();
            Reference::extract(&mut parsed.value, OUTLINE, place, &mut references, budget)?;
        }
        let mut outline = Self {
            api: parsed.value,
            budget: budget.clone(),
            bytes: text.len(),
            base: base.cloned(),
            waiting: BTreeMap::new(),
            report: Inspection::default(),
            unread_servers: None,
        };
        outline.note_cut(parsed.cut_at);
        let local = outline.queue_external(references, base);
        outline.follow(text, base, local)?;
        Ok(outline)
    }

    pub(in crate::sources) fn needs_files(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Its agent. A file that has not been read by now is reported as left out.
    pub(crate) fn finish(mut self) -> Result<Inspection, Problem> {
        let why = not_fetched_here();
        for references in self.take_waiting().into_values() {
            self.give_up(&references, &why);
        }
        description::read(&self.api, self.bytes, self.base.as_ref(), &self.budget, self.report)
    }

    pub(super) fn take_waiting(&mut self) -> BTreeMap<Url, Vec<Reference>> {
        std::mem::take(&mut self.waiting)
    }

    pub(super) fn is_on_own_origin(&self, url: &Url) -> bool {
        self.base.as_ref().is_some_and(|base| base.origin() == url.origin())
    }

    /// Follows `references` into `text`, the file at `url`, and then any that lead on within it.
    ///
    /// It fails only if the budget has run out. A broken file spoils only the references to it.
    pub(super) fn follow(
        &mut self,
        text: &str,
        url: Option<&Url>,
        mut references: Vec<Reference>,
    ) -> Result<(), Problem> {
        while !references.is_empty() {
            let mut targets = Targets::default();
            for reference in &references {
                if let Some(keys) = reference.keys() {
                    targets.insert(keys.into_iter(), reference.keep);
                }
            }
            let file = match syntax::parse(text, Keep::Nothing, Some(&targets), &self.budget) {
                Ok(file) => file,
                Err(problem) => {
                    self.give_up(&references, &problem);
                    return self.budget.check();
                }
            };
            self.note_cut(file.cut_at);
            let mut further = Vec::new();
            for reference in &references {
                further.append(&mut self.copy_referent(reference, &file.value)?);
            }
            references = self.queue_external(further, url);
        }
        Ok(())
    }

    /// Reports that `references` are not followed.
    pub(super) fn give_up(&mut self, references: &[Reference], why: &Problem) {
        for reference in references {
            let problem = reference.not_followed(why.clone());
            if reference.is_about_servers() {
                self.unread_servers.get_or_insert_with(|| problem.clone());
            }
            if reference.is_about_security() {
                self.report.note(problem);
            } else {
                self.report.omit(problem);
            }
        }
    }

    /// Puts the referent in the place of `reference`, and returns the references in it.
    fn copy_referent(
        &mut self,
        reference: &Reference,
        file: &Value,
    ) -> Result<Vec<Reference>, Problem> {
        let Some(referent) = reference.referent(file) else {
            let why = malformed("it points at nothing");
            // Another file may be an error page or half deployed. The description itself is not.
            if reference.is_local() {
                self.report.note(reference.not_followed(why));
            } else {
                self.give_up(std::slice::from_ref(reference), &why);
            }
            return Ok(Vec::new());
        };
        // Copied by the pruner, so that many references to one large item count against the budget.
        let copy = Pruner::new(&self.budget).read(referent, reference.keep, None);
        self.budget.check()?;
        let (Ok(mut copy), Some(slot)) = (copy, self.api.pointer_mut(&reference.place)) else {
            return Ok(Vec::new());
        };
        // Fields beside a reference outrank those of its referent.
        if let Value::Object(fields) = &mut copy {
            fields.retain(|key, _| slot.get(key).is_none());
        }
        let mut further = Vec::new();
        let place = &mut reference.place.clone();
        Reference::extract(&mut copy, reference.keep, place, &mut further, &self.budget)?;
        match (slot, copy) {
            (Value::Object(own), Value::Object(fields)) => own.extend(fields),
            (slot, copy) => *slot = copy,
        }
        for next in &mut further {
            next.hops = reference.hops + 1;
        }
        Ok(further)
    }

    /// Of the `references` in the file at `url`, returns the local ones and queues the others.
    fn queue_external(&mut self, references: Vec<Reference>, url: Option<&Url>) -> Vec<Reference> {
        let mut local = Vec::new();
        for reference in references {
            if reference.hops == MAX_REFERENCE_HOPS {
                let why = format!("it is in a cycle, or more than {MAX_REFERENCE_HOPS} deep");
                self.give_up(&[reference], &Problem::new(ProblemKind::TooLarge, why));
                continue;
            }
            if reference.is_local() {
                local.push(reference);
                continue;
            }
            let why = match url.map(|url| reference.file(url)) {
                Some(Some(file)) if self.is_on_own_origin(&file) => {
                    self.waiting.entry(file).or_default().push(reference);
                    continue;
                }
                Some(Some(_)) => other_origin(),
                Some(None) => malformed("it is not a URL"),
                None => not_fetched_here(),
            };
            self.give_up(&[reference], &why);
        }
        local
    }

    fn note_cut(&mut self, cut_at: Option<usize>) {
        if let Some(most) = cut_at {
            let message = format!("only the first {most} items of a list in it are read");
            self.report.omit(Problem::new(ProblemKind::TooLarge, message));
        }
    }
}

pub(super) fn other_origin() -> Problem {
    Problem::new(ProblemKind::Unverified, "it leads to another origin")
}

fn not_fetched_here() -> Problem {
    Problem::new(ProblemKind::Unverified, "other files are not fetched here")
}
