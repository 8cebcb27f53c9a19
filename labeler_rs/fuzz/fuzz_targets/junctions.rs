//! Any bytes give an error, or introns that have reads and whose usage can be counted.

#![no_main]

use labeler::junctions::{Format, Header, Pool, Rules, Tissues};
use labeler::text::Text;
use labeler::usage;

const TISSUES: usize = 2;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut text) = Text::new(bytes) else { return };
    let Ok(Some(header)) = Header::read(&mut text) else { return };
    let tissues = match header.format {
        Format::Snaptron { .. } => Tissues::ById([(1, 0), (2, 1), (12, 1)].into_iter().collect()),
        _ if header.samples.is_empty() => Tissues::All(1),
        _ => Tissues::ByColumn([Some(0), Some(1), None].into_iter().cycle().take(header.samples.len()).collect()),
    };
    let mut pool = Pool::new(TISSUES);
    if pool.add(text, &header, &tissues, Rules { min_overhang: 12, min_reads: 1 }).is_err() {
        return;
    }
    assert!(pool.introns.iter().all(|intron| 0 < intron.start0 && intron.start0 < intron.end0));
    let (starts0, ends0): (Vec<i64>, Vec<i64>) =
        pool.introns.iter().map(|intron| (i64::from(intron.start0), i64::from(intron.end0))).unzip();
    let mut bases0: Vec<i64> = starts0.iter().map(|start0| start0 - 1).collect();
    bases0.sort_unstable();
    bases0.dedup();
    let sites = usage::Sites::new(&bases0, &vec![true; bases0.len()]);
    let junctions = usage::Junctions { starts0: &starts0, ends0: &ends0, reads: &pool.reads, tissues: TISSUES };
    let (mut own, mut competing) = (vec![0; bases0.len() * TISSUES], vec![0; bases0.len() * TISSUES]);
    usage::count(&sites, &junctions, &mut own, &mut competing);
    assert!(own.chunks(TISSUES).all(|reads| reads.iter().any(|&reads| reads > 0)));
});
