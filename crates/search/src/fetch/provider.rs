//! rustls's aws-lc-rs provider, with randomness from the operating system.
//!
//! aws-lc seeds its own generator from CPU jitter, which takes some 30 ms at the first handshake of
//! each process: ten times a whole walk. Only a server that refuses X25519 still costs that.

use std::sync::Arc;

use aws_lc_rs::agreement::{self, PrivateKey, PublicKey, UnparsedPublicKey, X25519};
use rustls::crypto::{
    ActiveKeyExchange, CryptoProvider, GetRandomFailed, SecureRandom, SharedSecret,
    SupportedKxGroup,
};
use rustls::{Error, NamedGroup, PeerMisbehaved};
use zeroize::Zeroizing;

pub(crate) fn provider() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    // A FIPS build has to keep to the module's own generator.
    if !provider.fips() {
        provider.secure_random = &System;
        for group in
            provider.kx_groups.iter_mut().filter(|group| group.name() == NamedGroup::X25519)
        {
            *group = &System;
        }
    }
    Arc::new(provider)
}

#[derive(Debug)]
struct System;

impl SecureRandom for System {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        getrandom::fill(bytes).map_err(|_| GetRandomFailed)
    }
}

/// Any 32 random bytes are an X25519 key (RFC 7748, section 6.1).
impl SupportedKxGroup for System {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let mut bytes = Zeroizing::new([0; 32]);
        self.fill(&mut *bytes)?;
        let private =
            PrivateKey::from_private_key(&X25519, &*bytes).map_err(|_| GetRandomFailed)?;
        let public = private.compute_public_key().map_err(|_| GetRandomFailed)?;
        Ok(Box::new(Exchange { private, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}

struct Exchange {
    private: PrivateKey,
    public: PublicKey,
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let invalid = || Error::from(PeerMisbehaved::InvalidKeyShare);
        // aws-lc would also take a key in DER, which TLS does not allow.
        let peer =
            UnparsedPublicKey::new(&X25519, <[u8; 32]>::try_from(peer).map_err(|_| invalid())?);
        agreement::agree(&self.private, peer, invalid(), |secret| Ok(secret.into()))
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}
