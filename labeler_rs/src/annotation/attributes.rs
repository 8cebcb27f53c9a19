//! The ninth column of GTF and GFF3.

use crate::fields::{Parsed, cut, positions, show, until};

/// The attributes that are kept. Dialects spell some of them in several ways.
#[derive(Clone, Copy)]
pub enum Key {
    Id,
    Parent,
    Name,
    Biotype,
    GeneId,
    GeneName,
    GeneBiotype,
    TranscriptId,
    TranscriptBiotype,
    SupportLevel,
    /// GENCODE's confidence level, which tells manual from automatic transcripts.
    Level,
    ExonId,
    ExonNumber,
}

pub const KEYS: usize = Key::ExonNumber as usize + 1;

impl Key {
    #[inline]
    fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"ID" => Self::Id,
            b"Parent" => Self::Parent,
            b"Name" => Self::Name,
            b"biotype" => Self::Biotype,
            b"gene_id" | b"geneID" => Self::GeneId,
            b"gene_name" | b"gene" | b"ref_gene_name" => Self::GeneName,
            b"gene_type" | b"gene_biotype" => Self::GeneBiotype,
            b"transcript_id" => Self::TranscriptId,
            b"transcript_type" | b"transcript_biotype" => Self::TranscriptBiotype,
            b"transcript_support_level" => Self::SupportLevel,
            b"level" => Self::Level,
            b"exon_id" => Self::ExonId,
            b"exon_number" | b"rank" => Self::ExonNumber,
            _ => return None,
        })
    }
}

/// The attributes of the latest line. Neighbouring lines mostly start alike, so only what differs is parsed again.
#[derive(Default)]
pub struct Attributes<'a> {
    text: &'a [u8],
    pub is_gff3: bool,
    values: [&'a [u8]; KEYS],
    /// For each attribute, the offset after its semicolon, and the key that it supplied.
    parsed: Vec<(usize, Option<Key>)>,
}

impl<'a> Attributes<'a> {
    /// The first value under the key, still escaped. It is empty where there is none.
    #[inline]
    pub fn get(&self, key: Key) -> &'a [u8] {
        self.values[key as usize]
    }

    /// Whether the rest of the line can tell nothing more about an exon of a transcript that is already known.
    #[inline]
    pub fn identify_an_exon(&self) -> bool {
        let has = |key| !self.get(key).is_empty();
        let has_parent = has(if self.is_gff3 { Key::Parent } else { Key::TranscriptId });
        // A GTF line that lacks its last semicolon may be cut off, which only parsing all of it can show.
        has(Key::ExonId)
            && has(Key::ExonNumber)
            && has(Key::GeneId)
            && has_parent
            && (self.is_gff3 || self.text.ends_with(b";"))
    }

    pub fn all(&self) -> &[&'a [u8]; KEYS] {
        &self.values
    }

    /// Moves to a new line, and parses it until `is_enough`.
    #[inline(always)]
    pub fn parse(&mut self, text: &'a [u8], is_enough: impl Fn(&Self) -> bool) -> Parsed<()> {
        let shared = common_prefix(self.text, text);
        while let Some((_, key)) = self.parsed.pop_if(|(end, _)| *end > shared) {
            if let Some(key) = key {
                self.values[key as usize] = &[];
            }
        }
        self.text = text;
        let mut at = self.parsed.last().map_or(0, |&(end, _)| end);
        if at == 0 {
            self.is_gff3 =
                text.trim_ascii_start().iter().find(|byte| matches!(byte, b'=' | b' ' | b'"')) == Some(&b'=');
        }
        while !is_enough(self)
            && let Some(start) =
                text.get(at..).and_then(|rest| rest.iter().position(|byte| !matches!(byte, b' ' | b';')))
        {
            let rest = &text[at + start..];
            let (name, value, length) = if self.is_gff3 { gff3_attribute(rest) } else { gtf_attribute(rest)? };
            at += start + length + 1;
            let key = Key::named(name).filter(|&key| self.get(key).is_empty());
            if let Some(key) = key {
                self.values[key as usize] = value;
            }
            self.parsed.push((at, key));
        }
        Ok(())
    }
}

/// A name, its value, and the length up to the semicolon or the end of the line.
type Attribute<'a> = (&'a [u8], &'a [u8], usize);

#[inline]
fn gff3_attribute(text: &[u8]) -> Attribute<'_> {
    let length = until(text, b';');
    let (name, value) = cut(&text[..length], b'=');
    (name, value.trim_ascii(), length)
}

#[inline(always)]
fn gtf_attribute(text: &[u8]) -> Parsed<Attribute<'_>> {
    let length = until(text, b';');
    let (name, value) = cut(&text[..length], b' ');
    match value.trim_ascii() {
        [b'"', quoted @ .., b'"'] => Ok((name, quoted, length)),
        [b'"', ..] => {
            // The semicolon was within the quotes.
            let start = until(text, b'"') + 1;
            let closing = positions(&text[start..], b'"').next();
            let end = start + closing.ok_or_else(|| format!("the quote in {} is never closed", show(text)))?;
            Ok((name, &text[start..end], end + until(&text[end..], b';')))
        }
        bare => Ok((name, bare, length)),
    }
}

#[inline]
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
    let mut shared = 0;
    for (a, b) in words {
        let difference = u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b);
        if difference != 0 {
            return shared + difference.trailing_zeros() as usize / 8;
        }
        shared += 16;
    }
    shared + a[shared..].iter().zip(&b[shared..]).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_nothing_of_the_one_before_it() {
        let mut attributes = Attributes::default();
        for (text, gene, transcript) in [
            (r#"gene_id "g"; transcript_id "a;b";"#, "g", "a;b"),
            (r#"gene_id "g"; transcript_id t"#, "g", "t"),
            (r#"gene_id "g"; transcript_id t2"#, "g", "t2"),
            (r#"gene_id "g";"#, "g", ""),
            ("transcript_id=x y;gene_id=h", "h", "x y"),
            (".", "", ""),
        ] {
            attributes.parse(text.as_bytes(), |_| false).unwrap();
            assert_eq!(attributes.get(Key::GeneId), gene.as_bytes());
            assert_eq!(attributes.get(Key::TranscriptId), transcript.as_bytes());
        }
        assert!(attributes.parse(br#"gene_id "g"#, |_| false).is_err());
    }
}
