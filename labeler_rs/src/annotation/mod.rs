//! GTF and GFF3 to splice sites: one row for each site of each transcript.

mod attributes;
mod scan;
mod transcripts;

use std::ops::ControlFlow;

use crate::Strand;
use crate::error::{Error, Result};
use crate::names::{Column, Strings};
use crate::parallel::map_in_order;
use crate::text::Text;
use scan::{Exon, Scanned};
pub use transcripts::TEXT_COLUMNS;
use transcripts::{Contig, by_contig};

/// A site sorts as one word: its position, strand and type, and then its exon in these low bits.
const EXON_BITS: u32 = 30;

/// Pairs of neighbouring exons that give no site.
#[derive(Debug, Default)]
pub struct Skipped {
    pub abutting: u64,
    pub overlapping: u64,
    pub unstranded: u64,
}

/// Sorted by contig name, position, strand, type (acceptors first) and transcript.
#[derive(Debug, Default)]
pub struct Sites {
    pub position: Vec<i64>,
    pub is_donor: Vec<u8>,
    /// Rows of the transcript columns.
    pub transcript: Vec<u32>,
    /// Indices into `Annotation::exon_ids`, or no rows if the file has no ids.
    pub exon_id: Vec<u32>,
    /// The file's own number for the exon, or else its rank.
    pub exon_number: Vec<i32>,
    /// From 1, in the direction of transcription.
    pub exon_rank: Vec<i32>,
}

#[derive(Debug, Default)]
pub struct Transcripts {
    /// One column for each of [`TEXT_COLUMNS`].
    pub text: [Column; TEXT_COLUMNS.len()],
    pub strand: Vec<u8>,
    pub start0: Vec<i64>,
    pub end0: Vec<i64>,
}

#[derive(Debug, Default)]
pub struct Annotation {
    pub transcripts: Transcripts,
    pub exon_ids: Strings,
    pub sites: Sites,
    pub skipped: Skipped,
}

/// An exon in its transcript.
#[derive(Clone, Default)]
struct Placed {
    transcript: u32,
    id: u32,
    number: i32,
    rank: i32,
}

/// One contig's share of the result. Its indices count from its own first transcript and exon id.
#[derive(Default)]
struct Part {
    transcripts: Transcripts,
    exons: Vec<Placed>,
    exon_ids: Strings,
    sites: Vec<u64>,
    skipped: Skipped,
}

pub fn read(text: Text) -> Result<Annotation> {
    let mut blocks = Vec::new();
    let mut exons = 0;
    text.parse(Scanned::from_lines, |block| {
        exons += block.exons.len();
        blocks.push(block);
        match exons >> EXON_BITS {
            0 => Ok(()),
            _ => Err(Error::in_file(format!("it has more than the limit of 2^{EXON_BITS} exons; split it by contig"))),
        }
    })?;
    let mut contigs = by_contig(&blocks).into_iter();
    let mut annotation = Annotation { sites: Sites::with_capacity(2 * exons), ..Annotation::default() };
    let append = |part| {
        annotation.append(&part);
        ControlFlow::<()>::Continue(())
    };
    map_in_order(|_| contigs.next(), Part::of, append);
    Ok(annotation)
}

impl Part {
    fn of(mut contig: Contig, exons: &mut Vec<Exon>) -> Self {
        let mut part = Self::default();
        part.exons.resize(contig.exons, Placed::default());
        part.sites.reserve(2 * contig.exons);
        let mut known: [_; TEXT_COLUMNS.len()] = Default::default();
        for transcript in contig.transcripts() {
            for ((column, text), known) in part.transcripts.text.iter_mut().zip(transcript.text).zip(&mut known) {
                column.push(text, known);
            }
            exons.clear();
            for run in transcript.runs {
                let mut own_id = |id| if id == 0 { 0 } else { part.exon_ids.push(run.text(id)) };
                exons.extend(run.exons().iter().map(|&exon| Exon { id: own_id(exon.id), ..exon }));
            }
            exons.sort_unstable_by_key(|exon| (exon.first, exon.last));
            exons.dedup_by_key(|exon| (exon.first, exon.last));
            part.add(exons, transcript.runs[0].strand(), transcript.exons_before);
        }
        part.sites.sort_unstable();
        part
    }

    /// Adds one transcript, given its exons in genomic order and the slot of the first.
    fn add(&mut self, exons: &[Exon], strand: Strand, offset: usize) {
        let transcript = self.transcripts.strand.len() as u32;
        for (index, exon) in exons.iter().enumerate() {
            let rank = if strand == Strand::Minus { exons.len() - index } else { index + 1 } as i32;
            let number = i32::try_from(exon.number).ok().filter(|&number| number > 0).unwrap_or(rank);
            self.exons[offset + index] = Placed { transcript, id: exon.id, number, rank };
        }
        let minus = u64::from(strand == Strand::Minus);
        let word = |position: u32, is_donor: u64, exon: usize| {
            (u64::from(position) << 2 | minus << 1 | is_donor) << EXON_BITS | (offset + exon) as u64
        };
        // An exon that lies within another must not start an intron, so the left exon is the one that reaches furthest.
        let mut left = 0;
        for (right, exon) in exons.iter().enumerate().skip(1) {
            match exon.first.checked_sub(exons[left].last) {
                _ if strand == Strand::Unknown => self.skipped.unstranded += 1,
                None | Some(0) => self.skipped.overlapping += 1,
                Some(1) => self.skipped.abutting += 1,
                _ => self.sites.extend([word(exons[left].last, 1 - minus, left), word(exon.first, minus, right)]),
            }
            if exon.last >= exons[left].last {
                left = right;
            }
        }
        self.transcripts.strand.push(strand as u8);
        self.transcripts.start0.push(i64::from(exons[0].first) - 1);
        self.transcripts.end0.push(exons[left].last.into());
    }
}

impl Sites {
    fn with_capacity(rows: usize) -> Self {
        Self {
            position: Vec::with_capacity(rows),
            is_donor: Vec::with_capacity(rows),
            transcript: Vec::with_capacity(rows),
            exon_id: Vec::with_capacity(rows),
            exon_number: Vec::with_capacity(rows),
            exon_rank: Vec::with_capacity(rows),
        }
    }
}

impl Annotation {
    fn append(&mut self, part: &Part) {
        let Self { transcripts, exon_ids, sites, skipped } = self;
        let (transcripts_before, shift_id) = (transcripts.strand.len() as u32, exon_ids.append(&part.exon_ids));
        let exons = || part.sites.iter().map(|word| &part.exons[(word & ((1 << EXON_BITS) - 1)) as usize]);
        sites.position.extend(part.sites.iter().map(|word| (word >> (EXON_BITS + 2)) as i64));
        sites.is_donor.extend(part.sites.iter().map(|word| (word >> EXON_BITS & 1) as u8));
        if exon_ids.iter().nth(1).is_some() {
            sites.exon_id.resize(sites.transcript.len(), 0);
            sites.exon_id.extend(exons().map(|exon| shift_id(exon.id)));
        }
        sites.transcript.extend(exons().map(|exon| transcripts_before + exon.transcript));
        sites.exon_number.extend(exons().map(|exon| exon.number));
        sites.exon_rank.extend(exons().map(|exon| exon.rank));
        transcripts.text.iter_mut().zip(&part.transcripts.text).for_each(|(all, more)| all.append(more));
        transcripts.strand.extend(&part.transcripts.strand);
        transcripts.start0.extend(&part.transcripts.start0);
        transcripts.end0.extend(&part.transcripts.end0);
        skipped.abutting += part.skipped.abutting;
        skipped.overlapping += part.skipped.overlapping;
        skipped.unstranded += part.skipped.unstranded;
    }
}
