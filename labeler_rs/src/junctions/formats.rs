//! How each junction format spells an intron, and how a file's first lines tell the formats apart.

use crate::Strand;
use crate::error::{Error, Result};
use crate::fields::{Parsed, columns, cut, digits, number, show, strand, unquoted};
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Star,
    Bed12,
    Junc,
    Gct {
        rows: u32,
    },
    LeafCutter,
    /// Snaptron's web service puts one more column in front than its files have.
    Snaptron {
        extra_columns: usize,
    },
}

#[derive(Debug)]
pub struct Header {
    pub format: Format,
    /// The samples that head the columns, in the formats that have a column for each.
    pub samples: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Intron<Contig> {
    pub contig: Contig,
    pub start0: u32,
    pub end0: u32,
    pub strand: Strand,
}

/// One line: the intron, its shorter overhang where the format has one, and its counts, still as text.
pub struct Line<'a> {
    pub intron: Intron<&'a [u8]>,
    pub overhang: Option<u32>,
    pub counts: &'a [u8],
}

impl Header {
    /// Consumes the header lines. Text in none of the formats gives `None`.
    pub fn read(text: &mut Text) -> Result<Option<Self>> {
        while let Some((_, line)) = text.peek()? {
            if matches!(cut(line, b'\t').0, b"#1.2" | b"#1.3") {
                return Self::read_gct(text).map(Some);
            }
            if !is_remark(line) {
                break;
            }
            text.skip();
        }
        let (_, line) = text.peek()?.ok_or_else(|| Error::in_file("it is empty; make it again, or leave it out"))?;
        if let Some(format) = Format::of_line(line) {
            return Ok(Some(Self { format, samples: Vec::new() }));
        }
        let mut samples = names(line.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()));
        text.skip();
        let Some((_, line)) = text.peek()?.filter(|(_, line)| leafcutter(line).is_ok()) else { return Ok(None) };
        // The file of ratios also heads its first column, and the file of counts does not.
        if samples.len() == line.split(u8::is_ascii_whitespace).count() {
            samples.remove(0);
        }
        Ok(Some(Self { format: Format::LeafCutter, samples }))
    }

    fn read_gct(text: &mut Text) -> Result<Self> {
        let cut_off = || Error::in_file("it ends within the three header lines of a GCT; fetch the file again");
        text.skip();
        let (at, line) = text.peek()?.ok_or_else(cut_off)?;
        let mut sizes = line.split(u8::is_ascii_whitespace).map(digits);
        let (Some(rows), Some(declared)) = (sizes.next().flatten(), sizes.next().flatten()) else {
            return Err(Error::on_line(at, format!("{} must be the numbers of rows and of samples", show(line))));
        };
        text.skip();
        let (at, line) = text.peek()?.ok_or_else(cut_off)?;
        let samples = names(line.split(|&byte| byte == b'\t').skip(2));
        if samples.len() != declared as usize {
            let problem =
                format!("{} samples are named and {declared} declared; correct the line above", samples.len());
            return Err(Error::on_line(at, problem));
        }
        text.skip();
        Ok(Self { format: Format::Gct { rows }, samples })
    }
}

fn names<'a>(fields: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    fields.map(|name| String::from_utf8_lossy(unquoted(name)).into_owned()).collect()
}

/// Comments, a genome browser's settings, and the headings that Snaptron's service sends.
pub fn is_remark(line: &[u8]) -> bool {
    ["#", "track ", "browser ", "DataSource:Type\t", "snaptron_id\t"]
        .iter()
        .any(|start| line.starts_with(start.as_bytes()))
}

impl Format {
    /// By shape alone, so that a bad value in the first line is reported as that value.
    fn of_line(line: &[u8]) -> Option<Self> {
        let fields: Vec<_> = line.split(|&byte| byte == b'\t').take(20).collect();
        let is_strand = |column: usize| fields.get(column).is_some_and(|field| strand(field).is_ok());
        let has_pairs = |column: usize| fields.get(column).is_some_and(|field| field.contains(&b':'));
        let has_number = || fields[1..3].iter().any(|field| number(field, "").is_ok());
        match fields.len() {
            _ if is_strand(6) && has_pairs(12) => Some(Self::Snaptron { extra_columns: 1 }),
            _ if is_strand(5) && has_pairs(11) => Some(Self::Snaptron { extra_columns: 0 }),
            12 if is_strand(5) && has_number() => Some(Self::Bed12),
            6 if is_strand(5) && has_number() => Some(Self::Junc),
            9 if number(fields[3], "").is_ok() && has_number() => Some(Self::Star),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Star => "STAR",
            Self::Bed12 => "BED12",
            Self::Junc => "junc",
            Self::Gct { .. } => "GCT",
            Self::LeafCutter => "LeafCutter",
            Self::Snaptron { .. } => "Snaptron",
        }
    }

    pub fn parse(self, line: &[u8]) -> Parsed<Line<'_>> {
        match self {
            Self::Star => star(line),
            Self::Bed12 => bed12(line),
            Self::Junc => junc(line),
            Self::Gct { .. } => gct(line),
            Self::LeafCutter => leafcutter(line),
            Self::Snaptron { extra_columns } => snaptron(line, extra_columns),
        }
    }
}

fn at_least<const N: usize>(line: &[u8]) -> Parsed<[&[u8]; N]> {
    let mut found = columns::<N>(line).ok_or_else(|| format!("{} needs {N} columns, separated by tabs", show(line)))?;
    found[N - 1] = cut(found[N - 1], b'\t').0;
    Ok(found.map(unquoted))
}

/// `shift` takes the format's start and end to those of the 0-based, half-open intron.
fn intron([contig, start, end]: [&[u8]; 3], shift: (i64, i64), strand: Strand) -> Parsed<Intron<&[u8]>> {
    let (start, end) = (number(start, "start")?, number(end, "end")?);
    let (start0, end0) = (i64::from(start) + shift.0, i64::from(end) + shift.1);
    if contig.is_empty() || start0 < 1 || end0 <= start0 {
        return Err(format!(
            "{start} to {end} on {} leaves no intron between two exons; check the columns",
            show(contig)
        ));
    }
    Ok(Intron { contig, start0: start0 as u32, end0: end0 as u32, strand })
}

fn star(line: &[u8]) -> Parsed<Line<'_>> {
    let [contig, start, end, code, _, _, counts, _, overhang] = at_least(line)?;
    let strand = match number(code, "strand") {
        Ok(0) => Strand::Unknown,
        Ok(1) => Strand::Plus,
        Ok(2) => Strand::Minus,
        _ => return Err(format!("the strand is {}; STAR writes 0, 1 or 2", show(code))),
    };
    Ok(Line {
        intron: intron([contig, start, end], (-1, 0), strand)?,
        overhang: Some(number(overhang, "overhang")?),
        counts,
    })
}

fn bed12(line: &[u8]) -> Parsed<Line<'_>> {
    let [contig, start, end, _, counts, direction, _, _, _, blocks, sizes, _] = at_least(line)?;
    if blocks != b"2" {
        return Err(format!("it has {} blocks, and a junction has 2; give junctions, not transcripts", show(blocks)));
    }
    let (left, rest) = cut(sizes, b',');
    let (left, right) = (number(left, "block size")?, number(cut(rest, b',').0, "block size")?);
    let intron = intron([contig, start, end], (left.into(), -i64::from(right)), strand(direction)?)?;
    Ok(Line { intron, overhang: Some(left.min(right)), counts })
}

fn junc(line: &[u8]) -> Parsed<Line<'_>> {
    let [contig, start, end, _, counts, direction] = at_least(line)?;
    Ok(Line { intron: intron([contig, start, end], (0, 0), strand(direction)?)?, overhang: None, counts })
}

fn snaptron(line: &[u8], extra_columns: usize) -> Parsed<Line<'_>> {
    let line = if extra_columns > 0 { cut(line, b'\t').1 } else { line };
    let [_, contig, start, end, _, direction, _, _, _, _, _, counts] = at_least(line)?;
    Ok(Line { intron: intron([contig, start, end], (-1, 0), strand(direction)?)?, overhang: None, counts })
}

/// Splits off a name's last part, since contig names hold the separators too.
fn last_part(name: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memrchr(separator, name).map(|at| (&name[..at], &name[at + 1..]))
}

fn gct(line: &[u8]) -> Parsed<Line<'_>> {
    let [name, _, counts] =
        columns(line).ok_or_else(|| format!("{} needs a name, a description and counts", show(line)))?;
    let name = unquoted(name);
    let suffix = last_part(name, b':').and_then(|(place, suffix)| Some((place, strand(suffix).ok()?)));
    let (place, strand) = suffix.unwrap_or((name, Strand::Unknown));
    let split = |before_start, before_end| {
        let (rest, end) = last_part(place, before_end)?;
        let (contig, start) = last_part(rest, before_start)?;
        digits(start).and(digits(end)).map(|_| [contig, start, end])
    };
    let parts = split(b'_', b'_').or_else(|| split(b':', b'-'));
    let parts =
        parts.ok_or_else(|| format!("{} must be a junction, as in chr1_101_200 or chr1:101-200:+", show(name)))?;
    Ok(Line { intron: intron(parts, (-1, 0), strand)?, overhang: None, counts })
}

fn leafcutter(line: &[u8]) -> Parsed<Line<'_>> {
    let (name, counts) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    let name = unquoted(name);
    let split = || {
        let at = memchr::memmem::rfind(name, b":clu_")?;
        let (rest, end) = last_part(&name[..at], b':')?;
        let (contig, start) = last_part(rest, b':')?;
        let suffix = last_part(cut(&name[at + 1..], b':').0, b'_')?.1;
        Some(([contig, start, end], strand(suffix).unwrap_or(Strand::Unknown)))
    };
    let (parts, strand) =
        split().ok_or_else(|| format!("{} must be a junction, as in chr1:100:201:clu_1_+", show(name)))?;
    Ok(Line { intron: intron(parts, (0, -1), strand)?, overhang: None, counts: counts.trim_ascii_start() })
}
