//! Signed zones. Each answer is signed as it is given, by the lab's clock.

mod denial;
mod keys;
mod signing;

pub(super) use signing::Signing;

/// A way for signed data to be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DnssecFault {
    /// The parent of this zone vouches for a key that the zone does not have.
    WrongDs,
    /// The name's signatures were made for other data, as if its records had been changed since.
    Tampered,
    /// The name's records come without their signatures.
    StrippedSignatures,
    /// The name's signatures ran out a minute ago.
    Expired,
    /// Records of this type are denied, with genuine NSEC records that prove no such thing.
    ForgedDenial(super::RecordType),
    /// The name is answered from the wildcard beside it, although it has records of its own.
    ReplayedWildcard,
}
