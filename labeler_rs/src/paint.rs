//! Dense labels and weights for a window, from sparse sites.

pub const NEITHER: i8 = 2;

/// Sites at ascending, distinct points of one axis.
pub struct Sites<'a> {
    pub bases0: &'a [i64],
    pub labels: &'a [i8],
    pub weights: &'a [f32],
}

impl Sites<'_> {
    /// Fills the window that starts at `start0`. A reversed window has its last base at index 0.
    pub fn paint(&self, start0: i64, reversed: bool, labels: &mut [i8], weights: &mut [f32]) {
        labels.fill(NEITHER);
        weights.fill(1.0);
        let length = labels.len();
        for site in self.bases0.partition_point(|&base0| base0 < start0)..self.bases0.len() {
            let offset = self.bases0[site].abs_diff(start0);
            if offset >= length as u64 {
                break;
            }
            let index = if reversed { length - 1 - offset as usize } else { offset as usize };
            (labels[index], weights[index]) = (self.labels[site], self.weights[site]);
        }
    }
}
