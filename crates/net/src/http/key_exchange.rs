//! TLS key exchanges whose keys come from the operating system's generator.
//!
//! rustls's own take theirs from aws-lc's, which gathers CPU jitter for 40 ms at its first use in a
//! process: ten times as long as a whole walk. A library has no way to turn that off.

use aws_lc_rs::agreement::{self, Algorithm, PrivateKey, PublicKey, UnparsedPublicKey};
use libcrux_ml_kem::mlkem768::{self, MlKem768Ciphertext, MlKem768PrivateKey};
use rustls::crypto::{
    ActiveKeyExchange, GetRandomFailed, SecureRandom, SharedSecret, SupportedKxGroup,
};
use rustls::{Error, NamedGroup, PeerMisbehaved, ProtocolVersion};
use zeroize::Zeroizing;

/// rustls's default groups. A handshake offers keys for the first two, and P-384 takes a server about 2 ms.
pub(super) static GROUPS: [&dyn SupportedKxGroup; 4] = [&X25519MlKem768, &X25519, &P256, &P384];

static X25519: Curve =
    Curve { name: NamedGroup::X25519, algorithm: &agreement::X25519, key_bytes: 32 };
static P256: Curve =
    Curve { name: NamedGroup::secp256r1, algorithm: &agreement::ECDH_P256, key_bytes: 32 };
static P384: Curve =
    Curve { name: NamedGroup::secp384r1, algorithm: &agreement::ECDH_P384, key_bytes: 48 };

const UNCOMPRESSED_POINT: u8 = 4;
const INVALID_SHARE: Error = Error::PeerMisbehaved(PeerMisbehaved::InvalidKeyShare);

#[derive(Debug)]
pub(super) struct SystemRandom;

impl SecureRandom for SystemRandom {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        getrandom::fill(bytes).map_err(|_| GetRandomFailed)
    }
}

#[derive(Debug)]
struct Curve {
    name: NamedGroup,
    algorithm: &'static Algorithm,
    key_bytes: usize,
}

struct CurveExchange {
    name: NamedGroup,
    private: PrivateKey,
    public: PublicKey,
}

impl SupportedKxGroup for Curve {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let mut bytes = Zeroizing::new(vec![0; self.key_bytes]);
        // One P-256 number in four billion is too large for a key.
        for _ in 0..4 {
            SystemRandom.fill(&mut bytes)?;
            if let Ok(private) = PrivateKey::from_private_key(self.algorithm, &bytes)
                && let Ok(public) = private.compute_public_key()
            {
                return Ok(Box::new(CurveExchange { name: self.name, private, public }));
            }
        }
        Err(Error::FailedToGetRandomBytes)
    }

    fn name(&self) -> NamedGroup {
        self.name
    }
}

impl ActiveKeyExchange for CurveExchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        // aws-lc also reads encodings that TLS forbids (RFC 8446, section 4.2.8.2).
        let is_point = self.name == NamedGroup::X25519 || peer.first() == Some(&UNCOMPRESSED_POINT);
        if !is_point || peer.len() != self.pub_key().len() {
            return Err(INVALID_SHARE);
        }
        let peer = UnparsedPublicKey::new(self.private.algorithm(), peer);
        agreement::agree(&self.private, peer, INVALID_SHARE, |secret| Ok(secret.into()))
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        self.name
    }
}

/// The post-quantum hybrid, for clients only. In each share and in the secret, ML-KEM's part comes first.
#[derive(Debug)]
struct X25519MlKem768;

struct HybridExchange {
    kem: MlKem768PrivateKey,
    curve: Box<dyn ActiveKeyExchange>,
    share: Vec<u8>,
}

impl SupportedKxGroup for X25519MlKem768 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let mut seed = Zeroizing::new([0; 64]);
        SystemRandom.fill(&mut *seed)?;
        let (kem, public) = mlkem768::generate_key_pair(*seed).into_parts();
        let curve = X25519.start()?;
        let share = [public.as_ref(), curve.pub_key()].concat();
        Ok(Box::new(HybridExchange { kem, curve, share }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

impl ActiveKeyExchange for HybridExchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let (ciphertext, point) = peer.split_last_chunk::<32>().ok_or(INVALID_SHARE)?;
        let ciphertext = MlKem768Ciphertext::try_from(ciphertext).map_err(|_| INVALID_SHARE)?;
        let kem_secret = Zeroizing::new(mlkem768::decapsulate(&self.kem, &ciphertext));
        let curve_secret = self.curve.complete(point)?;
        Ok([&kem_secret[..], curve_secret.secret_bytes()].concat().into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }
}

#[cfg(test)]
mod tests {
    use rustls::crypto::aws_lc_rs::DEFAULT_KX_GROUPS;

    use super::{GROUPS, P256, P384, SupportedKxGroup as _};

    #[test]
    fn each_default_group_of_rustls_agrees_on_the_secret_and_a_bad_share_is_refused() {
        for theirs in DEFAULT_KX_GROUPS {
            let ours = GROUPS.iter().find(|it| it.name() == theirs.name()).unwrap();
            let start = || ours.start().unwrap();
            let client = start();
            assert_ne!(client.pub_key(), start().pub_key());
            let server = theirs.start_and_complete(client.pub_key()).unwrap();
            let share = server.pub_key;
            assert_eq!(
                client.complete(&share).unwrap().secret_bytes(),
                server.secret.secret_bytes()
            );

            let longer = [&share[..], &[0]].concat();
            for bad in [&[][..], &share[1..], &longer, &vec![0; share.len()]] {
                assert!(start().complete(bad).is_err(), "{:?}", ours.name());
            }
        }
    }

    #[test]
    fn a_point_has_to_be_uncompressed_and_on_its_curve() {
        for curve in [&P256, &P384] {
            let point = curve.start().unwrap().pub_key().to_vec();
            let (last, front) = point.split_last().unwrap();
            let compressed = [&[2 + last % 2], &point[1..=curve.key_bytes]].concat();
            let hybrid = [&[6 + last % 2], &point[1..]].concat();
            let off_curve = [front, &[last ^ 1]].concat();
            for bad in [compressed, hybrid, off_curve] {
                assert!(curve.start().unwrap().complete(&bad).is_err());
            }
        }
    }
}
