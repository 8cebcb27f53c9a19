//! A block of GTF or GFF3 lines, reduced to its exons and the features that may be their ancestors.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::percent_decode;

use super::attributes::{Attributes, KEYS, Key};
use crate::Strand;
use crate::fields::{Parsed, columns, cut, digits, number, show, strand};
use crate::names::Strings;
use crate::text::{Block, Lines};

/// `first` and `last` are 1-based and inclusive, as in the file. `number` is 0 where the file gives none.
#[derive(Clone, Copy)]
pub struct Exon {
    pub first: u32,
    pub last: u32,
    pub number: u32,
    pub id: u32,
}

/// One line that is not an exon, or a run of exons of one transcript. Text is by index into the block's strings.
pub struct Feature {
    pub contig: u32,
    pub source: u32,
    pub kind: u32,
    pub strand: Strand,
    pub is_gff3: bool,
    pub values: [u32; KEYS],
    pub exons: Range<u32>,
}

#[derive(Default)]
pub struct Scanned {
    pub strings: Strings,
    pub features: Vec<Feature>,
    pub exons: Vec<Exon>,
    sequences_follow: bool,
}

impl Block for Scanned {
    fn is_last(&self) -> bool {
        self.sequences_follow
    }
}

/// The columns of a line that say what and where it is.
#[derive(Clone, Copy)]
struct Place<'a> {
    contig: &'a [u8],
    source: &'a [u8],
    kind: &'a [u8],
    strand: Strand,
}

/// What the exons of one run have in common.
#[derive(Clone, Copy)]
struct Owner<'a> {
    contig: &'a [u8],
    strand: Strand,
    parent: &'a [u8],
    gene: &'a [u8],
}

impl Owner<'_> {
    /// An attribute that was not parsed again is still the very same slice, which spares comparing its bytes.
    #[inline]
    fn is(&self, other: &Self) -> bool {
        let same = |a: &[u8], b: &[u8]| std::ptr::eq(a, b) || (a.len() == b.len() && (a.is_empty() || a == b));
        same(self.parent, other.parent)
            && same(self.gene, other.gene)
            && self.strand == other.strand
            && self.contig.iter().eq(other.contig)
    }
}

impl Scanned {
    pub fn from_lines(lines: &mut Lines) -> Parsed<Self> {
        let mut block = Self::default();
        let mut attributes = Attributes::default();
        let mut run = None;
        for line in lines {
            if line[0] == b'>' || line == b"##FASTA" {
                block.sequences_follow = true;
                break;
            }
            if line[0] == b'#' {
                continue;
            }
            let Some([contig, source, kind, first, last, _, direction, _, text]) = columns(line) else {
                if line.starts_with(b"track ") || line.starts_with(b"browser ") || lacks_only_attributes(line) {
                    continue;
                }
                return Err(format!("{} is not GTF or GFF3, which have nine columns separated by tabs", show(line)));
            };
            if text.starts_with(b"\"") {
                let remedy = "give the file as published, or write it without quoting";
                return Err(format!("a spreadsheet or R has put the attributes {} in quotes; {remedy}", show(text)));
            }
            let contig = contig.strip_suffix("\u{a0}".as_bytes()).unwrap_or(contig).trim_ascii();
            let (first, last) = (number(first, "start")?, number(last, "end")?);
            let place = Place { contig, source, kind, strand: strand(direction)? };
            if matches!(kind, b"CDS" | b"UTR" | b"five_prime_UTR" | b"three_prime_UTR" | b"start_codon" | b"stop_codon")
            {
                continue;
            }
            let is_exon = kind == b"exon";
            attributes.parse(text, |so_far| is_exon && so_far.identify_an_exon())?;
            if !is_exon {
                if attributes.is_gff3 || matches!(kind, b"gene" | b"transcript" | b"mRNA") {
                    block.push_feature(place, &attributes, attributes.get(Key::Parent));
                    run = None;
                }
                continue;
            }
            if first == 0 || first > last || contig.is_empty() {
                return Err(format!(
                    "an exon runs from {first} to {last} on {}; it needs a contig, and 1 <= start <= end",
                    show(contig)
                ));
            }
            let exon = block.exon(first, last, &attributes);
            let parents = attributes.get(if attributes.is_gff3 { Key::Parent } else { Key::TranscriptId });
            if parents.is_empty() {
                return Err(format!("an exon has no transcript_id or Parent in {}; add one", show(text)));
            }
            let (gene, is_gff3) = (attributes.get(Key::GeneId), attributes.is_gff3);
            let mut rest = parents;
            while !rest.is_empty() {
                let parent;
                (parent, rest) = if is_gff3 { cut(rest, b',') } else { (rest, &[][..]) };
                let owner = Owner { contig, strand: place.strand, parent, gene };
                if !run.is_some_and(|run| owner.is(&run)) {
                    attributes.parse(text, |_| false)?;
                    block.start_run(place, &attributes, parent);
                    run = Some(owner);
                }
                block.push_exon(exon);
            }
        }
        block.features.shrink_to_fit();
        block.exons.shrink_to_fit();
        Ok(block)
    }

    #[inline]
    fn exon(&mut self, first: u32, last: u32, attributes: &Attributes) -> Exon {
        let id = [attributes.get(Key::ExonId), attributes.get(Key::Id)].into_iter().find(|id| !id.is_empty());
        let id = id.map_or(0, |id| self.strings.push(&unescape(id, attributes.is_gff3)));
        Exon { first, last, number: digits(attributes.get(Key::ExonNumber)).unwrap_or(0), id }
    }

    fn push_exon(&mut self, exon: Exon) {
        self.exons.push(exon);
        if let Some(run) = self.features.last_mut() {
            run.exons.end += 1;
        }
    }

    /// A GTF transcript's own line usually comes just before its exons, and one feature can then stand for both.
    fn start_run(&mut self, place: Place, attributes: &Attributes, parent: &[u8]) {
        self.push_feature(place, attributes, parent);
        let identity = |feature: &Feature| (feature.contig, feature.strand, feature.values[Key::TranscriptId as usize]);
        if let [.., line, run] = &mut self.features[..]
            && !run.is_gff3
            && line.exons.is_empty()
            && self.strings.get(line.kind) == b"transcript"
            && identity(line) == identity(run)
        {
            run.values.iter_mut().zip(line.values).filter(|(own, _)| **own == 0).for_each(|(own, value)| *own = value);
            self.features.swap_remove(self.features.len() - 2);
        }
    }

    fn push_feature(&mut self, place: Place, attributes: &Attributes, parent: &[u8]) {
        let (contig, source, mut values) =
            self.features.last().map_or((0, 0, [0; KEYS]), |last| (last.contig, last.source, last.values));
        let mut text = *attributes.all();
        text[Key::Parent as usize] = parent;
        for (value, text) in values.iter_mut().zip(&text[..Key::ExonId as usize]) {
            *value = if text.is_empty() {
                0
            } else {
                self.strings.push_unless_at(*value, &unescape(text, attributes.is_gff3))
            };
        }
        self.features.push(Feature {
            contig: self.strings.push_unless_at(contig, &unescape(place.contig, attributes.is_gff3)),
            source: self.strings.push_unless_at(source, place.source),
            kind: self.strings.push(place.kind),
            strand: place.strand,
            is_gff3: attributes.is_gff3,
            values,
            exons: self.exons.len() as u32..self.exons.len() as u32,
        });
    }
}

/// Features such as `region` may leave the last column empty. An exon may not, since it names the transcript.
fn lacks_only_attributes(line: &[u8]) -> bool {
    columns::<8>(line).is_some_and(|found| found[2] != b"exon")
}

#[inline]
fn unescape(value: &[u8], is_gff3: bool) -> Cow<'_, [u8]> {
    if is_gff3 && value.contains(&b'%') { percent_decode(value).into() } else { value.into() }
}
