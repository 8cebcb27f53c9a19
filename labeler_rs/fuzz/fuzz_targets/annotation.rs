//! Any bytes give an error, or sorted sites that lie within their transcripts.

#![no_main]

use labeler::annotation;
use labeler::text::Text;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(found) = Text::new(bytes).and_then(annotation::read) else { return };
    let (sites, transcripts) = (&found.sites, &found.transcripts);
    let donors = sites.is_donor.iter().filter(|&&is_donor| is_donor == 1).count();
    assert_eq!(2 * donors, sites.position.len());
    assert!(sites.exon_id.is_empty() || sites.exon_id.len() == sites.position.len());
    let contigs = &transcripts.text[0];
    let places = sites.transcript.iter().zip(&sites.position).map(|(&row, &position)| {
        let row = row as usize;
        assert!(transcripts.start0[row] < position && position <= transcripts.end0[row]);
        (contigs.values.get(contigs.codes[row]), position)
    });
    assert!(places.is_sorted());
});
