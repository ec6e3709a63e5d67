//! A zone's two keys: one signs its keys, and the other its records.

use agent_locus_core::Timestamp;
use hickory_server::proto::{
    dnssec::{
        Algorithm, DigestType, SigningKey, TBS,
        crypto::EcdsaSigningKey,
        rdata::{DNSKEY, DS, RRSIG, SigInput},
    },
    rr::{DNSClass, Name, Record, RecordData, RecordType, SerialNumber},
};

use crate::Error;

const ALGORITHM: Algorithm = Algorithm::ECDSAP256SHA256;
const ZONE_SIGNING: u16 = 256;
const KEY_SIGNING: u16 = 257;

pub(super) struct ZoneKeys {
    apex: Name,
    key_signing: Key,
    zone_signing: Key,
}

struct Key {
    private: EcdsaSigningKey,
    public: DNSKEY,
    tag: u16,
}

impl Key {
    fn generate(flags: u16) -> Option<Self> {
        let der = EcdsaSigningKey::generate_pkcs8(ALGORITHM).ok()?;
        let private = EcdsaSigningKey::from_pkcs8(&der, ALGORITHM).ok()?;
        let public = DNSKEY::with_flags(flags, private.to_public_key().ok()?);
        Some(Self { private, tag: public.calculate_key_tag().ok()?, public })
    }
}

impl ZoneKeys {
    pub(super) fn generate(apex: &Name) -> Result<Self, Error> {
        let key = |flags| Key::generate(flags).ok_or(Error::Signing);
        Ok(Self {
            apex: apex.clone(),
            key_signing: key(KEY_SIGNING)?,
            zone_signing: key(ZONE_SIGNING)?,
        })
    }

    /// The key-signing key comes first.
    pub(super) fn public(&self) -> [DNSKEY; 2] {
        [&self.key_signing, &self.zone_signing].map(|key| key.public.clone())
    }

    pub(super) fn digest(&self) -> Option<DS> {
        let Key { public, tag, .. } = &self.key_signing;
        let digest = public.to_digest(&self.apex, DigestType::SHA256).ok()?;
        Some(DS::new(*tag, ALGORITHM, DigestType::SHA256, digest.as_ref().to_vec()))
    }

    /// The signature of one set of records, which are stored at `source`: their name, or a wildcard.
    pub(super) fn sign(
        &self,
        records: &[Record],
        source: &Name,
        [from, until]: [Timestamp; 2],
    ) -> Option<Record> {
        let first = records.first()?;
        let key = match first.record_type() {
            RecordType::DNSKEY => &self.key_signing,
            _ => &self.zone_signing,
        };
        let seconds = |time: Timestamp| SerialNumber::new((time.as_millis() / 1000) as u32);
        let input = SigInput {
            type_covered: first.record_type(),
            algorithm: ALGORITHM,
            num_labels: source.num_labels(),
            original_ttl: first.ttl,
            sig_expiration: seconds(until),
            sig_inception: seconds(from),
            key_tag: key.tag,
            signer_name: self.apex.clone(),
        };
        let signed = TBS::from_input(&first.name, DNSClass::IN, &input, records.iter()).ok()?;
        let rrsig = RRSIG::from_sig(input, key.private.sign(&signed).ok()?);
        Some(Record::from_rdata(first.name.clone(), first.ttl, rrsig.into_rdata()))
    }
}
