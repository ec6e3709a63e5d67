//! TXT records as people paste them.

/// The data of each line's record, sorted and without repeats, as one DNS answer would have them.
pub(super) fn read(text: &str) -> Vec<Vec<u8>> {
    let lines = text.lines().map(str::trim);
    let mut records: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.starts_with([';', '#'])).map(data).collect();
    records.sort();
    records.dedup();
    records
}

/// A line is the data itself, or quoted strings, which may follow a name, TTL, class and `TXT`.
fn data(line: &str) -> Vec<u8> {
    let is_preamble = |before: &str| {
        before.split_whitespace().last().is_none_or(|word| word.eq_ignore_ascii_case("TXT"))
    };
    match line.find('"') {
        Some(at) if is_preamble(&line[..at]) => unquote(&line.as_bytes()[at..]),
        _ => line.into(),
    }
}

/// Joins the quoted strings, undoing `\"` and `\DDD`.
fn unquote(mut rest: &[u8]) -> Vec<u8> {
    let (mut data, mut is_quoted) = (Vec::new(), false);
    loop {
        rest = match rest {
            [] => return data,
            [b'"', after @ ..] => {
                is_quoted = !is_quoted;
                after
            }
            [b';', ..] if !is_quoted => return data,
            [_, after @ ..] if !is_quoted => after,
            [b'\\', a, b, c, after @ ..] if let Some(byte) = decimal([*a, *b, *c]) => {
                data.push(byte);
                after
            }
            [b'\\', byte, after @ ..] | [byte, after @ ..] => {
                data.push(*byte);
                after
            }
        };
    }
}

fn decimal(digits: [u8; 3]) -> Option<u8> {
    str::from_utf8(&digits).ok().filter(|_| digits[0].is_ascii_digit())?.parse().ok()
}
