//! GTF and GFF3 to splice sites: one row for each site of each transcript.

mod attributes;
mod scan;
mod transcripts;

use crate::Strand;
use crate::error::{Error, Result};
use crate::names::{Column, Strings};
use crate::parallel::for_each;
use crate::text::Text;
use scan::{Exon, Scanned};
pub use transcripts::TEXT_COLUMNS;
use transcripts::{Transcript, by_contig};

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
    /// Indices into `Annotation::exon_ids`.
    pub exon_id: Vec<u32>,
    /// The file's own number for the exon, or else its rank.
    pub exon_number: Vec<i32>,
    /// From 1, in the direction of transcription.
    pub exon_rank: Vec<i32>,
}

#[derive(Debug, Default)]
pub struct Annotation {
    /// One column for each of [`TEXT_COLUMNS`], with a row for each transcript.
    pub text: [Column; TEXT_COLUMNS.len()],
    pub strand: Vec<u8>,
    pub start0: Vec<i64>,
    pub end0: Vec<i64>,
    pub exon_ids: Strings,
    pub sites: Sites,
    pub skipped: Skipped,
}

/// An exon in its transcript.
struct Placed {
    transcript: u32,
    id: u32,
    number: i32,
    rank: i32,
}

/// One contig's share of the result. Its indices count from its own first transcript and exon id.
#[derive(Default)]
struct Part<'a> {
    transcripts: Vec<Transcript<'a>>,
    spans: Vec<(u32, u32)>,
    exons: Vec<Placed>,
    exon_ids: Vec<&'a [u8]>,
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
    let mut contigs = by_contig(&blocks);
    let mut parts: Vec<Part> = contigs.iter().map(|_| Part::default()).collect();
    for_each(contigs.iter_mut().zip(&mut parts), |(contig, part)| part.fill(contig.transcripts()));
    Ok(Annotation::join(&parts))
}

impl<'a> Part<'a> {
    fn fill(&mut self, transcripts: Vec<Transcript<'a>>) {
        let exon_count = transcripts.iter().flat_map(|transcript| transcript.runs).map(|run| run.exons().len()).sum();
        self.exons.reserve(exon_count);
        self.sites.reserve(2 * exon_count);
        let mut exons = Vec::new();
        for transcript in &transcripts {
            exons.clear();
            for run in transcript.runs {
                exons.extend(run.exons().iter().map(|&exon| {
                    if exon.id == 0 {
                        return exon;
                    }
                    self.exon_ids.push(run.text(exon.id));
                    Exon { id: self.exon_ids.len() as u32, ..exon }
                }));
            }
            exons.sort_unstable_by_key(|exon| (exon.first, exon.last));
            exons.dedup_by_key(|exon| (exon.first, exon.last));
            self.add(&exons, transcript.runs[0].strand());
        }
        self.sites.sort_unstable();
        self.transcripts = transcripts;
    }

    /// Adds one transcript, given its exons in genomic order.
    fn add(&mut self, exons: &[Exon], strand: Strand) {
        let (transcript, offset) = (self.spans.len() as u32, self.exons.len());
        self.exons.extend(exons.iter().enumerate().map(|(index, exon)| {
            let rank = if strand == Strand::Minus { exons.len() - index } else { index + 1 } as i32;
            let number = i32::try_from(exon.number).ok().filter(|&number| number > 0).unwrap_or(rank);
            Placed { transcript, id: exon.id, number, rank }
        }));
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
        self.spans.push((exons[0].first - 1, exons[left].last));
    }
}

impl Annotation {
    fn join(parts: &[Part]) -> Self {
        let mut all = Self::default();
        let transcripts = || parts.iter().flat_map(|part| &part.transcripts);
        for_each(all.text.iter_mut().enumerate(), |(field, column)| {
            *column = Column::of(transcripts().map(|transcript| transcript.text[field]));
        });
        all.strand = transcripts().map(|transcript| transcript.runs[0].strand() as u8).collect();
        let mut offsets = Vec::new();
        let mut exon_ids = 0;
        for part in parts {
            offsets.push((all.start0.len() as u32, exon_ids));
            all.start0.extend(part.spans.iter().map(|span| i64::from(span.0)));
            all.end0.extend(part.spans.iter().map(|span| i64::from(span.1)));
            exon_ids = part.exon_ids.iter().fold(exon_ids, |_, id| all.exon_ids.push(id));
            all.skipped.abutting += part.skipped.abutting;
            all.skipped.overlapping += part.skipped.overlapping;
            all.skipped.unstranded += part.skipped.unstranded;
        }
        all.sites = Sites::join(parts, &offsets);
        all
    }
}

impl Sites {
    /// `offsets` holds, for each part, how many transcripts and exon ids come before it.
    fn join(parts: &[Part], offsets: &[(u32, u32)]) -> Self {
        let rows = parts.iter().map(|part| part.sites.len()).sum();
        let (mut position, mut is_donor) = (vec![0; rows], vec![0; rows]);
        let (mut transcript, mut exon_id) = (vec![0; rows], vec![0; rows]);
        let (mut exon_number, mut exon_rank) = (vec![0; rows], vec![0; rows]);
        let shares = shares(&mut position, parts)
            .zip(shares(&mut is_donor, parts))
            .zip(shares(&mut transcript, parts).zip(shares(&mut exon_id, parts)))
            .zip(shares(&mut exon_number, parts).zip(shares(&mut exon_rank, parts)));
        for_each(shares.zip(parts.iter().zip(offsets)), |(columns, (part, &(transcripts_before, ids_before)))| {
            let (((position, is_donor), (transcript, exon_id)), (exon_number, exon_rank)) = columns;
            for (row, word) in part.sites.iter().enumerate() {
                let exon = &part.exons[(word & ((1 << EXON_BITS) - 1)) as usize];
                position[row] = (word >> (EXON_BITS + 2)) as i64;
                is_donor[row] = (word >> EXON_BITS & 1) as u8;
                transcript[row] = transcripts_before + exon.transcript;
                (exon_number[row], exon_rank[row]) = (exon.number, exon.rank);
                if exon.id > 0 {
                    exon_id[row] = ids_before + exon.id;
                }
            }
        });
        Self { position, is_donor, transcript, exon_id, exon_number, exon_rank }
    }
}

/// Cuts a column of the site table into each part's rows.
fn shares<'c, T>(mut column: &'c mut [T], parts: &[Part]) -> impl Iterator<Item = &'c mut [T]> {
    parts.iter().map_while(move |part| column.split_off_mut(..part.sites.len()))
}
