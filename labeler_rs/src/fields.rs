//! The values that lines are made of. An error here is a message, and the caller knows the line.

use crate::Strand;

pub type Parsed<T> = Result<T, String>;

/// A value as a message quotes it: short, and with control characters escaped.
pub fn show(value: &[u8]) -> String {
    const LONGEST: usize = 60;
    let shown = String::from_utf8_lossy(&value[..value.len().min(LONGEST)]);
    format!("{shown:?}{}", if value.len() > LONGEST { "..." } else { "" })
}

/// The first `N` tab-separated columns, of which the last runs to the end of the line.
#[inline]
pub fn columns<const N: usize>(line: &[u8]) -> Option<[&[u8]; N]> {
    let mut found = [line; N];
    let mut start = 0;
    let mut tabs = memchr::memchr_iter(b'\t', line);
    for column in &mut found[..N - 1] {
        let tab = tabs.next()?;
        *column = &line[start..tab];
        start = tab + 1;
    }
    found[N - 1] = &line[start..];
    Some(found)
}

/// What comes before the first `separator`, and what comes after it.
#[inline]
pub fn cut(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    text.iter().position(|&byte| byte == separator).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

#[inline]
pub fn digits(value: &[u8]) -> Option<u32> {
    if value.is_empty() || value.len() > 10 {
        return None;
    }
    let append = |number: u64, byte: &u8| byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0'));
    value.iter().try_fold(0, append)?.try_into().ok()
}

/// A whole number, also as R and pandas write one: `1e+05` or `12.0`.
#[inline]
pub fn number(value: &[u8], what: &str) -> Parsed<u32> {
    digits(value).map_or_else(|| unusual_number(value, what), Ok)
}

#[cold]
fn unusual_number(value: &[u8], what: &str) -> Parsed<u32> {
    str::from_utf8(value.trim_ascii())
        .ok()
        .and_then(|text| text.parse::<f64>().ok())
        .filter(|number| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number))
        .map(|number| number as u32)
        .ok_or_else(|| format!("the {what} is {}; it must be a whole number from 0 to {}", show(value), u32::MAX))
}

#[inline]
pub fn strand(value: &[u8]) -> Parsed<Strand> {
    match value.trim_ascii() {
        b"+" => Ok(Strand::Plus),
        b"-" => Ok(Strand::Minus),
        b"." | b"?" | b"*" => Ok(Strand::Unknown),
        _ => Err(format!("the strand is {}; it must be +, - or a dot", show(value))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_whole_and_fit_32_bits() {
        for (text, expected) in [("0", 0), ("4294967295", u32::MAX), ("1e+05", 100_000), ("12.0", 12), (" 7", 7)] {
            assert_eq!(number(text.as_bytes(), "start"), Ok(expected));
        }
        for text in ["", "-1", "1.5", "4294967296", "1,000", "NaN", "inf"] {
            assert!(number(text.as_bytes(), "start").is_err(), "{text}");
        }
    }
}
