//! Names that could pass for others.

use unicode_security::{
    RestrictionLevel, RestrictionLevelDetection as _, mixed_script::MixedScript as _, skeleton,
};

use crate::{Problem, ProblemKind};

/// A warning if `host`, in A-labels or not, mixes scripts within a label or has a label that reads as
/// plain ASCII and is not. Ordinary international names, such as `bücher.example`, get none.
///
/// ```
/// use agent_locus_core::homograph;
///
/// assert!(homograph("p\u{430}ypal.example").is_some());
/// assert!(homograph("bücher.example").is_none());
/// ```
pub fn homograph(host: &str) -> Option<Problem> {
    let has_a_label =
        || host.as_bytes().windows(4).any(|bytes| bytes.eq_ignore_ascii_case(b"xn--"));
    if host.is_ascii() && !has_a_label() {
        return None;
    }
    let (shown, _) = idna::domain_to_unicode(host);
    // Many Russian and Greek words are made of look-alikes, and deceive no one under their own top level.
    let is_native = shown.rsplit_once('.').is_some_and(|(_, top)| !top.is_ascii());
    let fault = shown.split('.').find_map(|label| fault_in(label, is_native))?;
    let ascii = idna::domain_to_ascii(host).unwrap_or_else(|_| host.to_owned());
    Some(Problem::new(ProblemKind::Homograph, format!("{shown} ({ascii}) {fault}")))
}

/// The same for an agent's name, in which each word stands alone.
pub(crate) fn homograph_in_name(name: &str) -> Option<Problem> {
    if name.is_ascii() {
        return None;
    }
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    // In a name that is written in another script, a short word of look-alikes is only a word.
    let is_native =
        name.chars().any(|c| c.is_alphabetic() && !reads_as_ascii(c.encode_utf8(&mut [0; 4])));
    let fault = words.find_map(|word| fault_in(word, is_native))?;
    Some(Problem::new(ProblemKind::Homograph, format!("the name {name} {fault}")))
}

fn fault_in(word: &str, is_native: bool) -> Option<String> {
    if word.is_ascii() {
        return None;
    }
    // Latin goes with Japanese, Chinese or Korean in everyday names.
    let letters: String = word.chars().filter(|c| c.is_alphabetic()).collect();
    let is_mixed = !letters.is_single_script()
        && !letters.check_restriction_level(RestrictionLevel::HighlyRestrictive);
    let twin = (reads_as_ascii(word) && (is_mixed || !is_native)).then(|| twin_of(word));
    match (is_mixed, twin) {
        (true, Some(twin)) => Some(format!("mixes scripts, and looks like \"{twin}\"")),
        (true, None) => Some("mixes scripts".into()),
        (false, twin) => twin.map(|twin| format!("looks like \"{twin}\", which it is not")),
    }
}

fn reads_as_ascii(text: &str) -> bool {
    skeleton(text).all(|c| c.is_ascii())
}

/// A skeleton would also rewrite the ASCII in it, such as `m` to `rn`.
fn twin_of(word: &str) -> String {
    let twin = |c: char| {
        if c.is_ascii() { c.to_string() } else { skeleton(c.encode_utf8(&mut [0; 4])).collect() }
    };
    word.chars().map(twin).collect()
}
