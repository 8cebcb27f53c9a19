// The command line of predict.nf, from text to checked values and to files that are known to exist.

include { platformOptions; platformUsage } from './platform'
include { followed; indexesOf; stageable; stamp } from './staging'

def usage() {
    '''\
    Predict splice sites and score variants in shards, with a model that is already trained.

      nextflow run predict.nf --model DIR --experiment FILE [--vcf FILE] [--outdir DIR] [-resume]
      nextflow run predict.nf --base_model DIR --genome FASTA --annotation GTF [--vcf FILE]

      --annotation FILES  Canonical first, with commas between them. Default: the experiment's.
      --zero_missing_channels  Score even where the model's channels are missing, as zeros.
      --tissue NAMES      For m2e models: tissues or samples, with semicolons between them, or all. Variants take one.
      --expression FILE   For m2e-factors: TPM, with a column for each sample.

    Sites go to predictions.FORMAT. With --vcf, they are predicted only if one of the first four is given.
      --genes NAMES       Names or ids, with commas between them.
      --regions BED       Default: the experiment's regions, or every gene, or every contig.
      --fasta FILE        Sequences of your own, in place of a genome.
      --format ENDING     tsv (the default), tsv.gz, csv, csv.gz, parquet, bed or bw.
      --strand plus|minus Score only this strand.
      --min_score X       Default: 0.1.
      --shard_bases N     Default: 50000000.

    Variants go to variants.vcf.gz.
      --vcf FILE          Plain, gzip or bgzip.
      --distance N  --mask 0|1  --normalise true|false
                          As for `metasplice variants`.
      --shard_variants N  Default: 50000.

    '''.stripIndent() + platformUsage()
}

def defaults() {
    def unset = ['model', 'base_model', 'genome', 'annotation', 'genes', 'regions', 'fasta', 'format', 'strand', 'vcf']
    unset += ['tissue', 'expression']
    unset.collectEntries { name -> [name, null] } + [
        min_score: '0.1', shard_bases: '50000000', distance: '50', mask: '0', normalise: 'true',
        shard_variants: '50000', zero_missing_channels: 'false',
    ]
}

// Every option as text or null, since only one of Nextflow's parsers converts numbers.
def checkedOptions(given) {
    def known = defaults().keySet() + platformOptions() + ['experiment', 'outdir', 'simulate', 'help']
    def unknown = given.keySet().find { name -> !(name in known) }
    if (unknown) {
        error("unknown option --${unknown}: --help lists the options")
    }
    def options = (defaults() + given).collectEntries { name, value -> [name, value?.toString()] }
    def count = ['a whole number from 1', '[1-9][0-9]{0,11}']
    def flag = ['true or false', 'true|false']
    def rules = [
        format: ['tsv, tsv.gz, csv, csv.gz, parquet, bed or bw', '[tc]sv(\\.gz)?|parquet|bed|bw'],
        strand: ['plus or minus', 'plus|minus'],
        min_score: ['a number from 0 to 1', '0?\\.[0-9]+|0|1(\\.0*)?|[1-9](\\.[0-9]+)?[eE]-0*[1-9][0-9]*'],
        distance: ['a whole number', '[0-9]{1,9}'],
        mask: ['0 or 1', '[01]'],
        shard_bases: count, shard_variants: count, normalise: flag, zero_missing_channels: flag,
    ]
    (defaults().keySet() + ['experiment', 'outdir']).findAll { name -> options[name] != null }.each { name ->
        // Nextflow gives `true` for an option that has no value.
        def rule = rules[name] ?: ['a value', '(?s)(?!true$).+']
        if (!(options[name] ==~ rule[1])) {
            error("--${name} needs ${rule[0]}")
        }
    }
    if (!options.base_model == !options.experiment || !(options.experiment || options.genome || options.fasta)) {
        error('give either --base_model with --genome or --fasta, or --model with --experiment: --help says more')
    }
    if (options.fasta && (options.genome || options.annotation || options.vcf)) {
        error('--fasta is for sequences outside any genome: leave out --genome, --annotation and --vcf')
    }
    if (options.vcf && !options.annotation && !options.experiment) {
        error('give --annotation: each allele is scored in the genes that hold it')
    }
    options
}

def wantsSites(options) {
    !options.vcf || options.genes || options.regions || options.format
}

// Names a result by its size too, so that a file which has taken its place since is not mistaken for it.
def receiptOf(outdir, result) {
    outdir.resolve('.metasplice-predictions').resolve(result.name + '.' + result.size())
}

// Leaves a receipt for a task's result, and gives the place where it is published.
def recorded(outdir, result) {
    def receipt = receiptOf(outdir, result)
    receipt.parent.mkdirs()
    receipt.text = 'predict.nf wrote the file of this name and size, and may replace it.\n'
    outdir.resolve(result.name).toUriString()
}

// Publishing replaces whatever has a result's name.
def checkResults(outdir, options) {
    def sites = options.format == 'bw' ? 'predictions[.].+[.](plus|minus)[.]bw' : 'predictions[.]' + (options.format ?: 'tsv')
    def names = outdir.isDirectory() ? followed(outdir).listFiles().collect { child -> child.name } : []
    def taken = names.findAll { name -> (options.vcf && name == 'variants.vcf.gz') || (wantsSites(options) && name ==~ sites) }
    def replaced = taken.collect { name -> outdir.resolve(name) }
    def foreign = replaced.find { path -> !path.exists() || !receiptOf(outdir, path).exists() }
    if (foreign != null) {
        error("${foreign.toUriString()} is not as this pipeline left it. So that it is not overwritten, move it or give another --outdir")
    }
    if (workflow.stubRun && replaced.any { path -> path.size() > 0 }) {
        error("${outdir.toUriString()} holds results that a stub run would replace: give another --outdir")
    }
}

// The files that the options name, by role, with the channels that the model takes.
def optionFiles(options) {
    def names = [weights: 'base_model', model: 'model', genome: 'genome', annotations: 'annotation']
    names += ['regions', 'fasta', 'vcf', 'expression'].collectEntries { role -> [role, role] }
    def found = names.findAll { _role, name -> options[name] }.collectEntries { role, name ->
        def text = options[name]
        def texts = role == 'annotations' && !file(text, glob: false).exists() ? text.tokenize(',') : [text]
        [role, texts.collect { each -> file(each, glob: false) }]
    }
    def absent = found.collectMany { _role, paths -> paths }.find { path -> !path.exists() }
    if (absent) {
        error("there is no file ${absent.toUriString()}")
    }
    def outdir = file(options.outdir, glob: false)
    def results = ['variants.vcf.gz', "predictions.${options.format ?: 'tsv'}"].collect { name -> outdir.resolve(name.toString()) }
    def overwritten = found.collectMany { _role, paths -> paths }.find { path -> path.normalize() in results.collect { each -> each.normalize() } }
    if (overwritten) {
        error("${overwritten.toUriString()} is an input, and the results would replace it: give another --outdir")
    }
    def manifest = found.model?.first()?.resolve('manifest.json')
    if (manifest && !manifest.exists()) {
        error("${options.model} is not a MetaSplice model: give a folder such as results/models/m2c")
    }
    if (found.genome) {
        found.genome += indexesOf(found.genome[0])
    }
    [
        files: found.collectEntries { role, paths -> [role, paths.collect { path -> stageable(path) }] },
        stamps: ((found.weights ?: []) + (found.model ?: [])).collect { path -> stamp(path) },
        channels: manifest ? (new groovy.json.JsonSlurperClassic().parseText(manifest.text).channels ?: [:]).keySet().toList() : [],
    ]
}
