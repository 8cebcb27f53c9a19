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

    pub fn get(&self, index: u32) -> &[u8] {
        &self.bytes[self.ends[index as usize]..self.ends[index as usize + 1]]
    }

    /// Stores the value, unless the string at `likely` already equals it.
    pub fn push_unless_at(&mut self, likely: u32, value: &[u8]) -> u32 {
        if self.get(likely) == value { likely } else { self.push(value) }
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
    /// Stores each distinct value once.
    pub fn of<'a>(rows: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut values = Strings::default();
        let mut known = HashMap::default();
        let mut last = 0;
        let mut code = |row: &'a [u8]| {
            if values.get(last) != row {
                last = *known.entry(row).or_insert_with(|| values.push(row));
            }
            last
        };
        let codes = rows.map(&mut code).collect();
        Self { values, codes }
    }
}
