//! BIND's times, such as `1h30m`, which most zone files have and our reader does not take.

use hickory_resolver::proto::serialize::txt::parse_ttl;

/// The two names and the serial number that come before an SOA record's times.
const SOA_FIELDS_BEFORE_TIMES: usize = 3;

/// How far an entry has been read.
#[derive(Clone, Copy)]
enum Place {
    Owner,
    /// After the owner or `$TTL`, where a TTL, a class and a type may come.
    BeforeData,
    Soa {
        fields: usize,
    },
    Data,
}

/// `text` with each TTL, and each time in an SOA record, in seconds. Every line ends with a line feed.
///
/// An unclosed quote or parenthesis is an error, as in BIND. Our reader could panic on one.
pub(super) fn in_seconds(text: &str) -> Result<String, String> {
    let mut out = String::with_capacity(text.len() + 1);
    let mut place = Place::Owner;
    let mut open_parentheses = 0_usize;
    let mut entry_line = 1;
    for (number, line) in (1..).zip(text.lines()) {
        if open_parentheses == 0 {
            entry_line = number;
            let has_owner = !line.starts_with([' ', '\t']);
            place = if has_owner { Place::Owner } else { Place::BeforeData };
        }
        let mut is_quoted = false;
        let mut is_escaped = false;
        let mut word_start = 0;
        let mut comment_start = line.len();
        for (at, c) in line.char_indices() {
            match c {
                _ if is_escaped => is_escaped = false,
                '\\' => is_escaped = true,
                '"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                ';' => {
                    comment_start = at;
                    break;
                }
                ' ' | '\t' | '(' | ')' => {
                    push_word(&line[word_start..at], &mut place, &mut out);
                    out.push(c);
                    word_start = at + 1;
                    match c {
                        '(' => open_parentheses += 1,
                        ')' => open_parentheses = open_parentheses.saturating_sub(1),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        if is_quoted || is_escaped {
            return Err(format!("line {number}: a quote or an escape is not finished"));
        }
        push_word(&line[word_start..comment_start], &mut place, &mut out);
        out.push('\n');
    }
    if open_parentheses > 0 {
        return Err(format!("line {entry_line}: a parenthesis is not closed"));
    }
    Ok(out)
}

fn push_word(word: &str, place: &mut Place, out: &mut String) {
    if word.is_empty() {
        return;
    }
    let seconds = parse_ttl(word).ok().filter(|_| word.starts_with(|c: char| c.is_ascii_digit()));
    let (seconds, next) = match *place {
        Place::Owner if word.starts_with('$') && !word.eq_ignore_ascii_case("$TTL") => {
            (None, Place::Data)
        }
        Place::Owner => (None, Place::BeforeData),
        Place::BeforeData if seconds.is_some() || word.eq_ignore_ascii_case("IN") => {
            (seconds, *place)
        }
        Place::BeforeData if word.eq_ignore_ascii_case("SOA") => (None, Place::Soa { fields: 0 }),
        Place::Soa { fields } => (
            seconds.filter(|_| fields >= SOA_FIELDS_BEFORE_TIMES),
            Place::Soa { fields: fields + 1 },
        ),
        Place::BeforeData | Place::Data => (None, Place::Data),
    };
    *place = next;
    match seconds {
        Some(seconds) => out.push_str(&seconds.to_string()),
        None => out.push_str(word),
    }
}

#[cfg(test)]
mod tests {
    use super::in_seconds;

    #[test]
    fn only_times_are_converted() {
        let written = "$TTL 1h\r\n\
            @ IN SOA 1d 2d ( 7 ; serial (1h\n  1h30m 2H 1w\n 5m )\n\
            1h 1d IN TXT 1h \"a ; 1h (\"\n\
            \tIN 2m CNAME 3d";
        let expected = "$TTL 3600\n\
            @ IN SOA 1d 2d ( 7 \n  5400 7200 604800\n 300 )\n\
            1h 86400 IN TXT 1h \"a ; 1h (\"\n\
            \tIN 120 CNAME 3d\n";
        assert_eq!(in_seconds(written).unwrap(), expected);
    }
}
