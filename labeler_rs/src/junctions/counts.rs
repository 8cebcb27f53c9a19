//! The read counts on one line, summed by tissue.

use foldhash::HashMap;

use super::formats::Format;
use super::plain_counts::PlainCounts;
use crate::fields::{Parsed, cut, number};

/// Which tissue each of a file's samples belongs to. A sample with none is left out.
pub enum Tissues {
    /// The whole file is one tissue.
    All(u32),
    ByColumn(Vec<Option<u32>>),
    /// By Snaptron's numeric sample id.
    ById(HashMap<u32, u32>),
}

impl Tissues {
    #[inline]
    fn of(&self, sample: u32) -> Option<u32> {
        match self {
            Self::All(tissue) => Some(*tissue),
            Self::ByColumn(tissues) => *tissues.get(sample as usize)?,
            Self::ById(tissues) => tissues.get(&sample).copied(),
        }
    }
}

/// The reads of one junction, and how many samples have any.
pub struct Tally<'a> {
    tissues: &'a Tissues,
    pub reads: Vec<u64>,
    pub samples: u32,
    plain: PlainCounts,
}

impl<'a> Tally<'a> {
    pub fn new(tissues: &'a Tissues, width: usize) -> Self {
        Self { tissues, reads: vec![0; width], samples: 0, plain: PlainCounts::default() }
    }

    /// Replaces the tally with that of `counts`, which is from a file that names `columns` samples.
    pub fn count(&mut self, format: Format, counts: &[u8], columns: usize) -> Parsed<()> {
        self.reads.fill(0);
        self.samples = 0;
        match format {
            Format::Star | Format::Bed12 | Format::Junc => self.add(0, number(counts, "read count")?),
            Format::Gct { .. } if self.add_plain_columns(counts, columns) => {}
            Format::Gct { .. } => self.add_columns(counts.split(|&byte| byte == b'\t'), columns)?,
            Format::LeafCutter => {
                let ratios = counts.split(u8::is_ascii_whitespace);
                self.add_columns(ratios.map(|ratio| cut(ratio, b'/').0), columns)?;
            }
            Format::Snaptron { .. } => {
                for pair in counts.split(|&byte| byte == b',').filter(|pair| !pair.is_empty()) {
                    let (sample, reads) = cut(pair, b':');
                    self.add(number(sample, "sample id")?, number(reads, "read count")?);
                }
            }
        }
        Ok(())
    }

    /// The usual line of a GCT. For any other, this adds nothing and gives false.
    fn add_plain_columns(&mut self, counts: &[u8], columns: usize) -> bool {
        let Tissues::ByColumn(tissues) = self.tissues else { return false };
        let Some(values) = self.plain.parse(counts).filter(|values| values.len() == columns) else { return false };
        let (sums, mut samples) = (&mut self.reads[..], 0);
        for (tissue, &reads) in tissues.iter().zip(values) {
            if let Some(sum) = tissue.and_then(|tissue| sums.get_mut(tissue as usize)) {
                *sum += u64::from(reads);
                samples += u32::from(reads > 0);
            }
        }
        self.samples = samples;
        true
    }

    fn add_columns<'v>(&mut self, values: impl Iterator<Item = &'v [u8]>, columns: usize) -> Parsed<()> {
        let mut found = 0;
        for value in values {
            self.add(found, number(value, "read count")?);
            found += 1;
        }
        if found as usize != columns {
            return Err(format!("it has {found} counts, and the header names {columns} samples; give one for each"));
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, sample: u32, reads: u32) {
        if let Some(sum) = self.tissues.of(sample).and_then(|tissue| self.reads.get_mut(tissue as usize)) {
            *sum += u64::from(reads);
            self.samples += u32::from(reads > 0);
        }
    }
}
