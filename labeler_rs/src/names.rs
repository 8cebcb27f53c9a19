//! Compact storage for the many short strings of a file.

use foldhash::HashMap;

/// Strings laid end to end, and known by their index. Index 0 is the empty string.
#[derive(Debug)]
pub struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Default for Strings {
    fn default() -> Self {
        Self { bytes: Vec::new(), ends: vec![0, 0] }
    }
}

impl Strings {
    pub fn push(&mut self, value: &[u8]) -> u32 {
        if value.is_empty() {
            return 0;
        }
        self.bytes.extend_from_slice(value);
        self.ends.push(self.bytes.len());
        (self.ends.len() - 2) as u32
    }

    #[inline]
    pub fn get(&self, index: u32) -> &[u8] {
        &self.bytes[self.ends[index as usize]..self.ends[index as usize + 1]]
    }

    /// Stores the value, unless the string at `likely` already equals it.
    #[inline]
    pub fn push_unless_at(&mut self, likely: u32, value: &[u8]) -> u32 {
        if !value.is_empty() && self.get(likely) == value { likely } else { self.push(value) }
    }

    /// Returns the function that takes an index of `other` to its index here.
    pub fn append(&mut self, other: &Self) -> impl Fn(u32) -> u32 + use<> {
        let (strings, bytes) = (self.ends.len() as u32 - 2, self.bytes.len());
        self.bytes.extend_from_slice(&other.bytes);
        self.ends.extend(other.ends[2..].iter().map(|end| bytes + end));
        move |index| if index == 0 { 0 } else { strings + index }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.windows(2).map(|bounds| &self.bytes[bounds[0]..bounds[1]])
    }
}

/// A column of text: each row is a code into `values`.
#[derive(Debug, Default)]
pub struct Column {
    pub values: Strings,
    pub codes: Vec<u32>,
}

impl Column {
    /// Adds a row. `known` holds the codes of earlier rows, so that each value is stored once.
    pub fn push<'a>(&mut self, row: &'a [u8], known: &mut HashMap<&'a [u8], u32>) {
        let code = match self.codes.last() {
            _ if row.is_empty() => 0,
            Some(&last) if self.values.get(last) == row => last,
            _ => *known.entry(row).or_insert_with(|| self.values.push(row)),
        };
        self.codes.push(code);
    }

    pub fn append(&mut self, other: &Self) {
        let shift = self.values.append(&other.values);
        self.codes.extend(other.codes.iter().copied().map(shift));
    }
}
