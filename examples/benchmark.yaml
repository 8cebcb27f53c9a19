# The human benchmark of docs/results.md. That page says what the files are; point the paths at your own copies.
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
gene_expression: ../../shared/data/expression/gtex_median_tpm.tsv.gz
splits: {test: [1, 3, 5, 7, 9], validation: [11, 12]}
presets:
  m2c-no-junctions: {like: m2c, junction_channels: false}
  m2c-no-context: {like: m2c, channels: [junctions, h3k36me3, h3k4me3, atac, rbp_count, gene_expression]}
  m2c-no-expression: {like: m2c, channels: [junctions, h3k36me3, h3k4me3, atac, rbp_count, gene_context]}
  m2c-union: {like: m2c, labels: [curated, comprehensive]}
  m2c-focal: {like: m2c, loss: focal}
  m2c-ordinal: {like: m2c, loss: ordinal}
  m2c-probability: {like: m2c, blend: probability}
models:
  - m2c
  - m2c-no-junctions
  - m1-s
  - m2-s
  - m2d
  - m2d-soft
  - m2f
  - m3-s
  - m2c-no-context
  - m2c-no-expression
  - m2c-union
  - m2c-focal
  - m2c-ordinal
  - m2c-probability
per_model:
  m2c: {seeds: 3}
  m2c-no-junctions: {seeds: 3}
ablation: false
