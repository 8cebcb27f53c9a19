# m2e and its controls on the three cell lines of the human benchmark: see docs/tissues.md.
genome: ../../shared/data/genome/GRCh38.partial.fa.gz
regions: ../../shared/data/regions/benchmark.bed
annotations:
  canonical: ../../shared/data/annotation/mane.gtf.gz
  curated: ../../shared/data/annotation/refseq.gtf.gz
  comprehensive: ../../shared/data/annotation/gencode.gtf.gz
base_model: ../../shared/data/models/openspliceai-mane/10000nt
junctions: ../../shared/data/junctions/samples.tsv
tracks:
  h3k36me3: ../../shared/data/tracks/H3K36me3.*.bw
  h3k4me3: ../../shared/data/tracks/H3K4me3.*.bw
  atac: ../../shared/data/tracks/ATAC.*.bw
rbp_peaks: ../../shared/data/eclip/*.bed.gz
splits: {test: [1, 3, 5, 7, 9], validation: [11, 12]}
models: [m2e]
ablation: false
