//! One version of the configuration: its tenants, and their tokens.

use std::collections::HashMap;
use std::sync::Arc;

use agent_locus::settings::Settings;
use agent_locus::{Builder, Locus, printable};
use http::HeaderMap;

use super::Tenant;
use super::access::{Access, refused};
use super::grant::Grant;
use super::token::{Token, Tokens};
use crate::Error;
use crate::observe::Observer;
use crate::response::Refusal;

pub(super) struct Generation {
    pub(super) operator: Arc<Tenant>,
    /// The other tenants, by name.
    scopes: HashMap<String, Arc<Tenant>>,
    tokens: Tokens<Arc<Tenant>>,
    /// Each tenant's, by name.
    grants: HashMap<String, Arc<Grant>>,
}

impl Generation {
    /// Each tenant carries on from its namesake in `previous`. This reads files, so it blocks.
    pub(super) fn build(
        mut builder: Builder,
        settings: Settings,
        access: &Access,
        observer: &Observer,
        previous: Option<&Self>,
    ) -> Result<Self, Error> {
        let configured_scopes = settings.scopes()?;
        let operator_token = access.operator_token()?;
        if let Some(previous) = previous {
            builder = builder.inherit_from(&previous.operator.locus);
        }
        let mut grants = HashMap::new();
        let mut tenant_of = |locus: Locus, is_operator: bool, token: Option<Token>| {
            let name = locus.scope().name().to_owned();
            let grant = Grant::of(token, previous.and_then(|previous| previous.grants.get(&name)));
            let tenant = Tenant::new(locus, is_operator, &grant, observer.clone());
            grants.insert(name, grant);
            tenant
        };
        let operator = tenant_of(builder.settings(settings)?.build()?, true, operator_token);

        let mut tokens = Tokens::new();
        if let Some(token) = operator_token {
            tokens.insert(token, Arc::clone(&operator));
        }
        let mut scopes = HashMap::new();
        for (mut scope, token) in configured_scopes {
            let name = scope.name().to_owned();
            let shown = format!("scope \"{}\"", printable(&name));
            if name == operator.locus.scope().name() {
                return refused(format!("{shown} has the name of the operator's own scope"));
            }
            let token = Token::read(&token, &format!("the token of {shown}"))?;
            if let Some(namesake) = previous.and_then(|previous| previous.scopes.get(&name)) {
                scope = scope.inherit_from(&namesake.locus);
            }
            let tenant = tenant_of(operator.locus.scoped(scope)?, false, Some(token));
            if tokens.insert(token, Arc::clone(&tenant)).is_some() {
                return refused(format!("{shown} has another's token; each needs its own"));
            }
            scopes.insert(name, tenant);
        }

        if !tokens.is_empty() {
            access.check_with_tokens()?;
        } else if previous.is_some_and(|previous| !previous.tokens.is_empty()) {
            // Callers would become the operator, and their tokens would be sent on to agents.
            return refused("it has no token left; restart the server to serve without tokens");
        } else {
            access.check_without_tokens(&operator.locus)?;
        }
        Ok(Self { operator, scopes, tokens, grants })
    }

    pub(super) fn authenticate(&self, headers: &mut HeaderMap) -> Result<Arc<Tenant>, Refusal> {
        Ok(Arc::clone(self.tokens.take_from(headers)?.unwrap_or(&self.operator)))
    }

    pub(super) fn tenants(&self) -> impl Iterator<Item = &Arc<Tenant>> {
        std::iter::once(&self.operator).chain(self.scopes.values())
    }

    /// Keeps each tenant's configured agents warm until it closes. It is for the serving thread, where
    /// their connections are used.
    pub(super) fn start_warming(&self) {
        for tenant in self.tenants() {
            let locus = tenant.locus.clone();
            let warming = async move { locus.keep_warm().await };
            tokio::spawn(tenant.closing.clone().run_until_cancelled_owned(warming));
        }
    }

    /// Ends its warming and its streams of events.
    pub(super) fn close(&self) {
        for tenant in self.tenants() {
            tenant.closing.cancel();
        }
    }

    /// Also ends the streams on which its callers listen to agents.
    pub(super) fn revoke(&self) {
        self.close();
        for grant in self.grants.values() {
            grant.revoked.cancel();
        }
    }
}

/// Otherwise the warming would outlive a server that is dropped without being stopped.
impl Drop for Generation {
    fn drop(&mut self) {
        self.close();
    }
}
