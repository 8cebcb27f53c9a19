// The command line, and the folder that it names for the results.

include { platformOptions; platformUsage } from './platform'

def usage() {
    '''\
    Train and evaluate the models of a MetaSplice experiment.

      nextflow run main.nf --experiment FILE [--outdir DIR] [-resume] [-profile PROFILES]
      nextflow run main.nf -profile test

      --experiment FILE  The experiment file, as for `metasplice run`.
      --outdir DIR       Where report.html, metrics.tsv, provenance.json, models/, sites/ and genes/ go. Default: results.
      -resume            Reuse the tasks whose settings and files have not changed.
      -stub              Check the experiment file and the platform, with stages that only make empty results.
      -profile test      Small tasks, on a tiny simulated experiment unless --experiment names another.

    '''.stripIndent() + platformUsage()
}

def checkOptions(options) {
    def unknown = options.keySet().find { name -> !(name in ['experiment', 'outdir', 'simulate', 'help'] + platformOptions()) }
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

def markOf(outdir) {
    outdir.resolve('.metasplice-pipeline')
}

// Publishing replaces whole folders, so it must only meet results that this pipeline wrote.
def checkOutdir(outdir, simulated) {
    // A `metasplice run` that has just begun has only its manifest.
    def names = ['report.html', 'metrics.tsv', 'provenance.json', 'models', 'sites', 'genes', 'manifest.json']
    def taken = names.collect { name -> outdir.resolve(name) }.find { path -> path.exists() }
    if (taken && !markOf(outdir).exists()) {
        error("${taken.toUriString()} was not written by this pipeline. So that it is not overwritten, give another --outdir")
    }
    if (taken && (simulated || workflow.stubRun) && !markOf(outdir).text.contains('simulated')) {
        error("${outdir.toUriString()} holds results that the test run would replace: give another --outdir")
    }
}

// The lock lasts as long as Nextflow does, since a system property keeps it from the garbage collector.
def lock(outdir) {
    try {
        def opened = new RandomAccessFile(outdir.resolve('.metasplice-pipeline.lock').toFile(), 'rw').getChannel()
        System.getProperties().put('metasplice.lock', opened)
        return opened.tryLock() != null
    }
    catch (IOException _unsupported) {  // some cluster file systems have no locks
        return true
    }
}

def claim(outdir, simulated) {
    outdir.mkdirs()
    if (outdir.scheme == 'file' && !lock(outdir)) {
        error("another run is using ${outdir.toUriString()}: wait for it, or give another --outdir")
    }
    def mark = markOf(outdir)
    mark.text = "The MetaSplice pipeline may replace the ${simulated || workflow.stubRun ? 'simulated ' : ''}results in this folder.\n"
    // Should this run fail, an earlier one's results must not pass for its own.
    def results = ['report.html', 'metrics.tsv', 'provenance.json'].collect { name -> outdir.resolve(name) }
    results.each { path -> path.delete() }
}
