//! The values that lines are made of. An error here is a message, and the caller knows the line.

use crate::Strand;

pub type Parsed<T> = Result<T, String>;

/// A value as a message quotes it: short, and with control characters escaped.
pub fn show(value: &[u8]) -> String {
    const LONGEST: usize = 60;
    let shown = String::from_utf8_lossy(&value[..value.len().min(LONGEST)]);
    format!("{shown:?}{}", if value.len() > LONGEST { "..." } else { "" })
}

/// Where a byte occurs, found eight bytes at a time. Fields are so short that a call to `memchr` costs more than this.
pub struct Positions<'a> {
    text: &'a [u8],
    byte: u8,
    /// The end of the word that `hits` describes, with the top bit set in each of its bytes that matches.
    scanned: usize,
    hits: u64,
}

#[inline]
pub fn positions(text: &[u8], byte: u8) -> Positions<'_> {
    Positions { text, byte, scanned: 0, hits: 0 }
}

impl Iterator for Positions<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
        while self.hits == 0 {
            let rest = self.text.get(self.scanned..)?;
            let word = match rest.first_chunk() {
                Some(&word) => u64::from_le_bytes(word),
                None => {
                    rest.iter().rfold(u64::from_le_bytes([!self.byte; 8]), |word, &byte| word << 8 | u64::from(byte))
                }
            };
            let differences = word ^ u64::from_le_bytes([self.byte; 8]);
            self.hits = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
            self.scanned += 8;
        }
        let position = self.scanned - 8 + self.hits.trailing_zeros() as usize / 8;
        self.hits &= self.hits - 1;
        Some(position)
    }
}

/// The position of the first `byte`, or else the length.
#[inline(always)]
pub fn until(text: &[u8], byte: u8) -> usize {
    positions(text, byte).next().unwrap_or(text.len())
}

/// The first `N` tab-separated columns, of which the last runs to the end of the line.
#[inline(always)]
pub fn columns<const N: usize>(line: &[u8]) -> Option<[&[u8]; N]> {
    let mut found = [line; N];
    let mut start = 0;
    let mut tabs = positions(line, b'\t');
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
    let at = until(text, separator);
    (&text[..at], &text[text.len().min(at + 1)..])
}

/// A value without the padding and quotes that R and spreadsheets put around one.
#[inline]
pub fn unquoted(value: &[u8]) -> &[u8] {
    match value.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner,
        bare => bare,
    }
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
#[inline(always)]
pub fn number(value: &[u8], what: &str) -> Parsed<u32> {
    digits(value).map_or_else(|| unusual_number(value, what), Ok)
}

#[cold]
fn unusual_number(value: &[u8], what: &str) -> Parsed<u32> {
    str::from_utf8(unquoted(value))
        .ok()
        .and_then(|text| text.parse::<f64>().ok())
        .filter(|number| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number))
        .map(|number| number as u32)
        .ok_or_else(|| format!("the {what} is {}; it must be a whole number from 0 to {}", show(value), u32::MAX))
}

#[inline(always)]
pub fn strand(value: &[u8]) -> Parsed<Strand> {
    match if value.len() == 1 { value } else { unquoted(value) } {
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
    fn positions_agree_with_a_plain_search() {
        let text = b"\ta\t\t\x08\x89bcdefghij\tk\t";
        for end in 0..=text.len() {
            let expected: Vec<_> = (0..end).filter(|&at| text[at] == b'\t').collect();
            assert_eq!(positions(&text[..end], b'\t').collect::<Vec<_>>(), expected);
        }
    }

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
