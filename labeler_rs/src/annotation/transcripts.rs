//! Joins runs of exons into transcripts, and names each from its own lines and those of its ancestors.

use foldhash::{HashMap, HashMapExt};

use super::attributes::Key;
use super::scan::{Exon, Feature, Scanned};
use crate::Strand;

/// Deeper than any real hierarchy, and a stop for features that are their own ancestors.
const MOST_ANCESTORS: usize = 8;

/// A feature, with the block that holds its text and exons.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    block: &'a Scanned,
    feature: &'a Feature,
}

impl<'a> Record<'a> {
    #[inline]
    fn get(self, key: Key) -> &'a [u8] {
        self.text(self.feature.values[key as usize])
    }

    pub fn text(self, index: u32) -> &'a [u8] {
        self.block.strings.get(index)
    }

    pub fn contig(self) -> &'a [u8] {
        self.text(self.feature.contig)
    }

    pub fn strand(self) -> Strand {
        self.feature.strand
    }

    pub fn exons(self) -> &'a [Exon] {
        &self.block.exons[self.feature.exons.start as usize..self.feature.exons.end as usize]
    }

    /// Runs with one key are one transcript. A GTF may use a placeholder id in many genes, so the gene counts there.
    fn transcript_key(self) -> (&'a [u8], Strand, &'a [u8]) {
        (self.get(Key::Parent), self.strand(), if self.feature.is_gff3 { self.text(0) } else { self.get(Key::GeneId) })
    }
}

/// The names of the fields of [`Transcript::text`].
pub const TEXT_COLUMNS: [&str; 9] = [
    "chrom",
    "gene_id",
    "transcript_id",
    "gene_name",
    "gene_biotype",
    "transcript_biotype",
    "source",
    "support_level",
    "level",
];

pub struct Transcript<'a> {
    pub text: [&'a [u8]; TEXT_COLUMNS.len()],
    pub runs: &'a [Record<'a>],
    /// The exons of the contig's transcripts with lower ids. Ranking by it makes the order of lines irrelevant.
    pub exons_before: usize,
}

/// The features of one contig. Ids need be unique only within it.
#[derive(Default)]
pub struct Contig<'a> {
    runs: Vec<Record<'a>>,
    ancestors: Vec<Record<'a>>,
    pub exons: usize,
}

/// Sorted by name.
pub fn by_contig(blocks: &[Scanned]) -> Vec<Contig<'_>> {
    let mut contigs = std::collections::BTreeMap::<&[u8], Contig>::new();
    for block in blocks {
        for features in block.features.chunk_by(|a, b| a.contig == b.contig) {
            let contig = contigs.entry(block.strings.get(features[0].contig)).or_default();
            for feature in features {
                let list = if feature.exons.is_empty() { &mut contig.ancestors } else { &mut contig.runs };
                list.push(Record { block, feature });
                contig.exons += feature.exons.len();
            }
        }
    }
    contigs.into_values().collect()
}

impl<'a> Contig<'a> {
    /// In the order of the file, which is the order in memory.
    pub fn transcripts(&mut self) -> impl Iterator<Item = Transcript<'_>> {
        let mut keyed: Vec<_> =
            self.runs.iter().enumerate().map(|(index, run)| (run.transcript_key(), index, run.exons().len())).collect();
        keyed.sort_unstable();
        self.runs = keyed.iter().map(|&(_, index, _)| self.runs[index]).collect();
        let mut groups = vec![None; keyed.len()];
        let (mut runs_before, mut exons_before) = (0, 0);
        for group in keyed.chunk_by(|a, b| a.0 == b.0) {
            groups[group[0].1] = Some((&self.runs[runs_before..][..group.len()], exons_before));
            runs_before += group.len();
            exons_before += group.iter().map(|&(_, _, exons)| exons).sum::<usize>();
        }
        let ancestry = Ancestry::of(&self.ancestors);
        groups.into_iter().flatten().map(move |(runs, exons_before)| Transcript {
            text: ancestry.describe(runs),
            runs,
            exons_before,
        })
    }
}

struct Ancestry<'a> {
    /// Any GFF3 feature, and GTF transcripts.
    parents: HashMap<&'a [u8], Record<'a>>,
    gtf_genes: HashMap<&'a [u8], Record<'a>>,
}

impl<'a> Ancestry<'a> {
    fn of(records: &[Record<'a>]) -> Self {
        let mut ancestry = Self { parents: HashMap::with_capacity(records.len()), gtf_genes: HashMap::new() };
        for &record in records {
            let (table, key) = match (record.feature.is_gff3, record.text(record.feature.kind)) {
                (true, _) => (&mut ancestry.parents, Key::Id),
                (false, b"gene") => (&mut ancestry.gtf_genes, Key::GeneId),
                (false, _) => (&mut ancestry.parents, Key::TranscriptId),
            };
            if !record.get(key).is_empty() {
                table.entry(record.get(key)).or_insert(record);
            }
        }
        ancestry
    }

    fn gene(&self, exon: Record<'a>, transcript: Option<Record<'a>>) -> Option<Record<'a>> {
        if !exon.feature.is_gff3 {
            return self.gtf_genes.get(exon.get(Key::GeneId)).copied();
        }
        let parent = |child: &Record<'a>| self.parents.get(crate::fields::cut(child.get(Key::Parent), b',').0).copied();
        std::iter::successors(transcript, parent).take(MOST_ANCESTORS).last()
    }

    fn describe(&self, runs: &[Record<'a>]) -> [&'a [u8]; TEXT_COLUMNS.len()] {
        let exon = runs[0];
        let transcript = self.parents.get(exon.get(Key::Parent)).copied();
        let gene = self.gene(exon, transcript);
        let from =
            |record: Option<Record<'a>>, key| record.map(|record| record.get(key)).filter(|text| !text.is_empty());
        let own = |key| runs.iter().find_map(|&run| from(Some(run), key)).or_else(|| from(transcript, key));
        let inherited = |key| own(key).or_else(|| from(gene, key));
        let transcript_id = match exon.feature.is_gff3 {
            // A shared exon's transcript_id names only one of its parents.
            true => from(transcript, Key::TranscriptId).unwrap_or(bare_id(exon.get(Key::Parent))),
            false => exon.get(Key::Parent),
        };
        let feature_type =
            transcript.filter(|record| record.feature.is_gff3).map(|record| record.text(record.feature.kind));
        [
            Some(exon.contig()),
            inherited(Key::GeneId)
                .or_else(|| from(gene, Key::Parent).or(from(gene, Key::Id)).map(bare_id))
                .or(Some(transcript_id)),
            Some(transcript_id),
            inherited(Key::GeneName).or_else(|| from(gene, Key::Name)),
            inherited(Key::GeneBiotype).or_else(|| from(gene, Key::Biotype)),
            own(Key::TranscriptBiotype).or_else(|| own(Key::Biotype)).or(feature_type),
            transcript.or(Some(exon)).map(|record| record.text(record.feature.source)),
            own(Key::SupportLevel),
            own(Key::Level),
        ]
        .map(Option::unwrap_or_default)
    }
}

/// A GFF3 id without the prefix that Ensembl and RefSeq add, which is how their GTF files spell it.
fn bare_id(id: &[u8]) -> &[u8] {
    ["gene:", "transcript:", "gene-", "rna-"].iter().find_map(|prefix| id.strip_prefix(prefix.as_bytes())).unwrap_or(id)
}
