//! Junction reads from any number of files, summed by tissue as they stream past.

mod counts;
mod formats;
mod plain_counts;

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::fields::Parsed;
use crate::names::Strings;
use crate::text::{Block, Lines, Text};
use counts::Tally;
pub use counts::Tissues;
pub use formats::{Format, Header, Intron};

/// Junctions times tissues, at four bytes each.
const MOST_CELLS: usize = 1 << 30;

#[derive(Clone, Copy)]
pub struct Rules {
    pub min_overhang: u32,
    /// Of one line, over its samples. Lines with no read are always dropped.
    pub min_reads: u64,
}

/// Lines that were left out.
#[derive(Debug, Default)]
pub struct Dropped {
    pub short_overhang: u64,
    pub few_reads: u64,
}

/// Distinct junctions in the order first seen.
#[derive(Default)]
pub struct Pool {
    pub tissues: usize,
    pub contigs: Vec<Vec<u8>>,
    pub introns: Vec<Intron<u32>>,
    /// A row of `tissues` counts for each intron. They stop at `u32::MAX`.
    pub reads: Vec<u32>,
    pub samples: Vec<u32>,
    pub dropped: Dropped,
    contig_codes: HashMap<Vec<u8>, u32>,
    /// Each intron's row, and the last file that had it.
    rows: HashMap<Intron<u32>, (u32, u32)>,
    files: u32,
}

#[derive(Default)]
struct Batch {
    contigs: Strings,
    introns: Vec<Intron<u32>>,
    samples: Vec<u32>,
    /// Tissues with reads, and those reads. Each intron's entries stop at its `ends`.
    entries: Vec<(u32, u32)>,
    ends: Vec<usize>,
    dropped: Dropped,
}

impl Block for Batch {}

impl Batch {
    fn from_lines(lines: &mut Lines, header: &Header, mut tally: Tally, rules: Rules) -> Parsed<Self> {
        let mut batch = Self::default();
        let mut contig = 0;
        for line in lines.filter(|line| !formats::is_remark(line)) {
            let line = header.format.parse(line)?;
            tally.count(header.format, line.counts, header.samples.len())?;
            if tally.reads.iter().sum::<u64>() < rules.min_reads.max(1) {
                batch.dropped.few_reads += 1;
            } else if line.overhang.is_some_and(|overhang| overhang < rules.min_overhang) {
                batch.dropped.short_overhang += 1;
            } else {
                let Intron { start0, end0, strand, .. } = line.intron;
                contig = batch.contigs.push_unless_at(contig, line.intron.contig);
                batch.introns.push(Intron { contig, start0, end0, strand });
                batch.samples.push(tally.samples);
                let found = (0..).zip(&tally.reads).filter(|&(_, &reads)| reads > 0);
                batch.entries.extend(found.map(|(tissue, &reads)| (tissue, reads.try_into().unwrap_or(u32::MAX))));
                batch.ends.push(batch.entries.len());
            }
        }
        Ok(batch)
    }
}

impl Pool {
    pub fn new(tissues: usize) -> Self {
        Self { tissues, ..Self::default() }
    }

    /// Adds the rest of a file whose header has been read.
    pub fn add(&mut self, text: Text, header: &Header, tissues: &Tissues, rules: Rules) -> Result<()> {
        let width = self.tissues;
        let parse = |lines: &mut Lines| Batch::from_lines(lines, header, Tally::new(tissues, width), rules);
        let mut lines = 0;
        self.files += 1;
        text.parse(parse, |batch| {
            lines += batch.introns.len() as u64 + batch.dropped.few_reads + batch.dropped.short_overhang;
            self.merge(&batch, header.format)
        })?;
        match header.format {
            Format::Gct { rows } if u64::from(rows) != lines => Err(Error::in_file(format!(
                "it has {lines} junctions and its second line declares {rows}; fetch it again, or correct that line"
            ))),
            _ => Ok(()),
        }
    }

    fn merge(&mut self, batch: &Batch, format: Format) -> Result<()> {
        let contigs: Vec<u32> = batch.contigs.iter().map(|name| self.contig_code(name)).collect();
        let mut start = 0;
        for ((intron, &samples), &end) in batch.introns.iter().zip(&batch.samples).zip(&batch.ends) {
            let entries = &batch.entries[std::mem::replace(&mut start, end)..end];
            let intron = Intron { contig: contigs[intron.contig as usize], ..*intron };
            let (row, last_file) = self.rows.entry(intron).or_insert((self.introns.len() as u32, 0));
            let row = *row as usize;
            if row == self.introns.len() {
                if self.reads.len() + self.tissues > MOST_CELLS {
                    let problem = format!("junctions times tissues pass the limit of {MOST_CELLS}; raise min_reads");
                    return Err(Error::in_file(problem));
                }
                self.introns.push(intron);
                self.samples.push(0);
                self.reads.resize(self.reads.len() + self.tissues, 0);
            }
            // A sample counts once, though its file may list a junction twice.
            if std::mem::replace(last_file, self.files) != self.files {
                self.samples[row] = self.samples[row].saturating_add(samples);
            } else if matches!(format, Format::Gct { .. }) && self.holds(row, entries) {
                // A table that describes junctions by gene repeats the whole row for each gene that has one.
                continue;
            }
            for &(tissue, reads) in entries {
                let sum = &mut self.reads[row * self.tissues + tissue as usize];
                *sum = sum.saturating_add(reads);
            }
        }
        self.dropped.few_reads += batch.dropped.few_reads;
        self.dropped.short_overhang += batch.dropped.short_overhang;
        Ok(())
    }

    fn holds(&self, row: usize, entries: &[(u32, u32)]) -> bool {
        let held = (0..).zip(self.reads[row * self.tissues..][..self.tissues].iter().copied());
        held.filter(|&(_, reads)| reads > 0).eq(entries.iter().copied())
    }

    fn contig_code(&mut self, name: &[u8]) -> u32 {
        *self.contig_codes.entry(name.to_vec()).or_insert_with(|| {
            self.contigs.push(name.to_vec());
            self.contigs.len() as u32 - 1
        })
    }
}
