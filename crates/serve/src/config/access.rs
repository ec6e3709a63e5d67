//! When a server may do without tokens.

use std::path::{Path, PathBuf};

use agent_locus::{Locus, Secret};

use super::token::Token;
use crate::{Error, ListenAddress, Options};

/// What the options say about who may call.
pub(super) struct Access {
    listen: ListenAddress,
    token: Option<Secret>,
    token_file: Option<PathBuf>,
    no_auth: bool,
}

impl Access {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            listen: options.listen.clone(),
            token: options.token.as_deref().map(Secret::from),
            token_file: options.token_file.clone(),
            no_auth: options.no_auth,
        }
    }

    pub(super) fn token_file(&self) -> Option<&Path> {
        self.token_file.as_deref()
    }

    /// This may read a file.
    pub(super) fn operator_token(&self) -> Result<Option<Token>, Error> {
        match (&self.token, &self.token_file) {
            (Some(_), Some(_)) => refused("give either LOCUS_TOKEN or --token-file, not both"),
            (Some(token), None) => Token::read(token, "LOCUS_TOKEN").map(Some),
            (None, Some(file)) => Token::read(&Secret::file(file), "--token-file").map(Some),
            (None, None) => Ok(None),
        }
    }

    pub(super) fn check_with_tokens(&self) -> Result<(), Error> {
        // A caller whose token was wrong would get the operator's scope.
        if self.no_auth {
            return refused(
                "--no-auth cannot go with a token or with scopes; leave one of them out",
            );
        }
        Ok(())
    }

    /// Checks that everyone who can connect may act as `operator`.
    pub(super) fn check_without_tokens(&self, operator: &Locus) -> Result<(), Error> {
        let danger = match &self.listen {
            _ if self.no_auth => return Ok(()),
            ListenAddress::Unix(_) => return Ok(()),
            address if !address.is_local() => format!("other hosts can reach {address}"),
            _ if operator.has_credentials() => {
                "the configuration has credentials, or a key in a URL, which every user of this \
                 host could use"
                    .to_owned()
            }
            _ => return Ok(()),
        };
        refused(format!(
            "{danger}; require a token with --token-file FILE or LOCUS_TOKEN, listen on a private \
             socket with --listen unix:PATH, or accept every caller with --no-auth"
        ))
    }
}

pub(super) fn refused<T>(reason: impl Into<String>) -> Result<T, Error> {
    Err(Error::Config(reason.into()))
}
