//! Tab-separated counts of up to eight digits, parsed about as fast as gzip can supply them.
//!
//! The lengths of counts are too erratic for a processor to predict, so nothing here branches on them.

const WORD: usize = 8;
const CHUNK: usize = 64;

/// Buffers that are reused from line to line.
#[derive(Default)]
pub struct PlainCounts {
    padded: Vec<u8>,
    values: Vec<u32>,
}

impl PlainCounts {
    /// Gives `None` if any field is empty, too long or more than digits.
    pub fn parse(&mut self, text: &[u8]) -> Option<&[u32]> {
        if text.iter().fold(false, |unusual, &byte| unusual | !(byte.is_ascii_digit() | (byte == b'\t'))) {
            return None;
        }
        // A word of padding in front lets every field be read as the word that ends at its tab.
        self.padded.clear();
        self.padded.extend([0; WORD]);
        self.padded.extend(text);
        self.padded.push(b'\t');
        self.padded.resize(self.padded.len() + CHUNK, 0);
        self.values.resize(self.values.len().max(text.len() + 1), 0);

        let (padded, values) = (&self.padded[..], &mut self.values[..]);
        let (mut count, mut start, mut all_spare) = (0, 0, 0);
        for (index, chunk) in padded[WORD..].as_chunks().0.iter().enumerate() {
            let mut tabs = tab_bits(chunk);
            while tabs != 0 {
                let end = index * CHUNK + tabs.trailing_zeros() as usize;
                // The bytes of the word that are not this field's: 0 to 7, unless it is empty or too long.
                let spare = (start + WORD).wrapping_sub(end);
                all_spare |= spare;
                let word = u64::from_le_bytes(*padded[end..].first_chunk()?);
                values[count] = eight_digits(word & DIGIT_MASKS[spare % WORD]);
                (count, start) = (count + 1, end + 1);
                tabs &= tabs - 1;
            }
        }
        (all_spare < WORD).then_some(&self.values[..count])
    }
}

/// Keeps the low four bits, which are a digit's value, of all but the first so many bytes.
const DIGIT_MASKS: [u64; WORD] = {
    let mut masks = [0; WORD];
    let mut spare = 0;
    while spare < WORD {
        masks[spare] = u64::from_le_bytes([0x0f; WORD]) << (8 * spare);
        spare += 1;
    }
    masks
};

/// One bit for each byte. Among digits and padding, only a tab has bit 0 without bit 4.
fn tab_bits(chunk: &[u8; CHUNK]) -> u64 {
    const GATHER_LOW_BITS: u64 = 0x0102_0408_1020_4080;
    chunk.as_chunks().0.iter().rfold(0, |bits, &word| {
        let word = u64::from_le_bytes(word);
        let tabs = word & !(word >> 4) & u64::from_le_bytes([1; WORD]);
        bits << WORD | tabs.wrapping_mul(GATHER_LOW_BITS) >> 56
    })
}

/// Joins neighbouring digits into pairs, the pairs into fours, and those into the number.
fn eight_digits(digits: u64) -> u32 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_of_every_length_are_read_at_every_offset() {
        let numbers: Vec<u32> = (0..200).map(|index| 98_765_432 / 10u32.pow(index * index % 11 % 9)).collect();
        let mut parser = PlainCounts::default();
        for count in 1..numbers.len() {
            let fields: Vec<_> = numbers[..count].iter().map(u32::to_string).collect();
            assert_eq!(parser.parse(fields.join("\t").as_bytes()), Some(&numbers[..count]));
        }
        for text in ["", "\t1", "1\t", "1\t\t2", "123456789", "1.0", "1 2"] {
            assert_eq!(parser.parse(text.as_bytes()), None, "{text:?}");
        }
    }
}
