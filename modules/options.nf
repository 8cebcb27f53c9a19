// The command line, and the folder that it names for the results.

def usage() {
    '''\
    Train and evaluate the models of a MetaSplice experiment.

      nextflow run main.nf --experiment FILE [--outdir DIR] [-resume]
      nextflow run main.nf -profile test

      --experiment FILE  The experiment file, as for `metasplice run`.
      --outdir DIR       Where report.html, metrics.tsv, models/ and sites/ go. Default: results.
      -resume            Reuse the tasks whose settings and files have not changed.
      -profile test      Small tasks, on a tiny simulated experiment unless --experiment names another.

    docs/pipeline.md says more.
    '''.stripIndent()
}

def checkOptions(options) {
    def unknown = options.keySet().find { name -> !(name in ['experiment', 'outdir', 'simulate', 'help']) }
    if (unknown) {
        error("unknown option --${unknown}: --help lists the options, and other settings go in the experiment file")
    }
    // Nextflow gives `true` for an option that has no value.
    def blank = ['experiment', 'outdir'].find { name -> options[name].toString() in ['', 'true'] }
    if (blank) {
        error("--${blank} needs a path")
    }
    if (options.experiment == null && options.simulate.toString() != 'true') {
        error('give --experiment FILE, or -profile test for a simulated one: --help says more')
    }
}

// Publishing replaces whole folders, so it must only meet results that this pipeline wrote.
def claim(outdir) {
    def mark = outdir.resolve('.metasplice-pipeline')
    def results = ['report.html', 'metrics.tsv'].collect { name -> outdir.resolve(name) }
    def taken = (results + [outdir.resolve('models'), outdir.resolve('sites')]).find { path -> path.exists() }
    if (taken && !mark.exists()) {
        error("${taken.toUriString()} was not written by this pipeline. So that it is not overwritten, give another --outdir")
    }
    outdir.mkdirs()
    mark.text = 'The MetaSplice pipeline may replace the results in this folder.\n'
    // Should this run fail, an earlier one's results must not pass for its own.
    results.each { path -> path.delete() }
}
