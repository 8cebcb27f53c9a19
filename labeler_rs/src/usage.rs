//! For each site and tissue, the reads that use the site and the reads that compete with it.
//!
//! All coordinates lie on one axis, on which the caller has set contigs and strands far apart.

/// Each site's exonic base, whether its introns lie after it (a left site), and its row. Sorted.
pub struct Sites(Vec<(i64, bool, usize)>);

/// Distinct introns, and a row of `tissues` read counts for each.
pub struct Junctions<'a> {
    pub starts0: &'a [i64],
    pub ends0: &'a [i64],
    pub reads: &'a [u32],
    pub tissues: usize,
}

/// A junction as seen from the site at its `near` end, on an axis turned so that `near < far`.
struct Arm {
    far: i64,
    near: i64,
    junction: usize,
    site: Option<usize>,
}

impl Junctions<'_> {
    fn row(&self, junction: usize) -> &[u32] {
        &self.reads[junction * self.tissues..][..self.tissues]
    }
}

impl Sites {
    pub fn new(bases0: &[i64], is_left: &[bool]) -> Self {
        let mut sites: Vec<_> =
            bases0.iter().zip(is_left).enumerate().map(|(row, (&base0, &left))| (base0, left, row)).collect();
        sites.sort_unstable();
        Self(sites)
    }

    fn find(&self, base0: i64, is_left: bool) -> Option<usize> {
        self.0.binary_search_by_key(&(base0, is_left), |site| (site.0, site.1)).ok().map(|index| self.0[index].2)
    }
}

/// Adds to `own` and `competing`, which have a row of `tissues` counts for each site. Counts stop at `u32::MAX`.
pub fn count(sites: &Sites, junctions: &Junctions, own: &mut [u32], competing: &mut [u32]) {
    if junctions.tissues == 0 {
        return;
    }
    add_spanning(sites, junctions, competing);
    for is_left in [true, false] {
        let introns = junctions.starts0.iter().zip(junctions.ends0).enumerate();
        let mut arms: Vec<Arm> = introns
            .map(|(junction, (&start0, &end0))| match is_left {
                true => Arm { near: start0, far: end0, junction, site: sites.find(start0 - 1, true) },
                false => Arm { near: -end0, far: -start0, junction, site: sites.find(end0, false) },
            })
            .collect();
        arms.sort_unstable_by_key(|arm| (arm.far, arm.near));
        let mut nearest_partner = vec![i64::MAX; sites.0.len()];
        for arm in &arms {
            if let Some(site) = arm.site {
                nearest_partner[site] = nearest_partner[site].min(arm.far);
                add(own, site, junctions.row(arm.junction).iter().map(|&reads| reads.into()));
            }
        }
        add_sharing_a_partner(&arms, &nearest_partner, junctions, competing);
    }
}

fn add(table: &mut [u32], site: usize, reads: impl ExactSizeIterator<Item = u64>) {
    for (sum, reads) in table[site * reads.len()..].iter_mut().zip(reads) {
        *sum = (u64::from(*sum) + reads).min(u32::MAX.into()) as u32;
    }
}

/// Sweeps along the axis with the sum of the introns that cover it.
fn add_spanning(sites: &Sites, junctions: &Junctions, competing: &mut [u32]) {
    let in_order = |bounds: &[i64]| {
        let mut events: Vec<(i64, usize)> = bounds.iter().copied().zip(0..).collect();
        events.sort_unstable();
        events.into_iter().peekable()
    };
    let (mut opening, mut closing) = (in_order(junctions.starts0), in_order(junctions.ends0));
    let mut covering = vec![0u64; junctions.tissues];
    for &(base0, _, site) in &sites.0 {
        while let Some((_, junction)) = opening.next_if(|event| event.0 <= base0) {
            covering.iter_mut().zip(junctions.row(junction)).for_each(|(sum, &reads)| *sum += u64::from(reads));
        }
        while let Some((_, junction)) = closing.next_if(|event| event.0 <= base0) {
            covering.iter_mut().zip(junctions.row(junction)).for_each(|(sum, &reads)| *sum -= u64::from(reads));
        }
        add(competing, site, covering.iter().copied());
    }
}

/// Of the junctions into one of a site's partners, the longer ones span the site and are already counted.
/// A shorter one competes unless it starts beyond the site's nearest partner, which leaves room for an exon between.
fn add_sharing_a_partner(arms: &[Arm], nearest_partner: &[i64], junctions: &Junctions, competing: &mut [u32]) {
    let width = junctions.tissues;
    // Running sums keep the work linear where thousands of junctions share one partner.
    let mut running: Vec<u64> = Vec::new();
    for group in arms.chunk_by(|a, b| a.far == b.far).filter(|group| group.len() > 1) {
        running.clear();
        running.extend(group.iter().flat_map(|arm| junctions.row(arm.junction)).map(|&reads| u64::from(reads)));
        for cell in width..running.len() {
            running[cell] += running[cell - width];
        }
        for (index, arm) in group.iter().enumerate() {
            let Some(site) = arm.site else { continue };
            let last = index + group[index + 1..].partition_point(|other| other.near <= nearest_partner[site]);
            let (through_last, through_own) = (&running[last * width..][..width], &running[index * width..][..width]);
            add(competing, site, through_last.iter().zip(through_own).map(|(all, earlier)| all - earlier));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cassette_exon_competes_only_with_its_skipping() {
        let sites = Sites::new(&[99, 200, 299, 400], &[true, false, true, false]);
        let junctions =
            Junctions { starts0: &[100, 100, 300], ends0: &[200, 400, 400], reads: &[90, 10, 90], tissues: 1 };
        let (mut own, mut competing) = ([0; 4], [0; 4]);
        count(&sites, &junctions, &mut own, &mut competing);
        assert_eq!((own, competing), ([100, 90, 90, 100], [0, 10, 10, 0]));
    }
}
