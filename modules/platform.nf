// The options that say where tasks run, and the check that a platform has what it needs before any task starts.

def platformOptions() {
    ['image', 'queue', 'gpu_queue']
}

def platformUsage() {
    '''\
    Where tasks run. Profiles combine, as in -profile slurm,singularity,gpu.

      -profile docker | podman | singularity | apptainer
                         In a container. Needs --image.
      -profile slurm     As Slurm jobs.
      -profile aws_batch As AWS Batch jobs. Needs --image, --queue, AWS_REGION and -work-dir s3://BUCKET/FOLDER.
      -profile gpu       Give a GPU to each task that runs a network.
      --image IMAGE      The name of an image built from containers/, or the path of a Singularity image.
      --queue NAME       The Slurm partition or Batch job queue.
      --gpu_queue NAME   The same for tasks with a GPU. Default: --queue.

    docs/pipeline.md and docs/deployment.md say more.
    '''.stripIndent()
}

// It reads the resolved config, so that a setting in the user's own config file counts as much as an option.
def checkPlatform() {
    def config = workflow.session.config
    // Nextflow gives `true` for an option that has no value.
    def blank = platformOptions().findAll { name -> config.params[name].toString() in ['', 'true'] }
    def problems = blank.collect { name -> "--${name} needs a value" } + containerProblems(config)
    if (config.process.executor == 'awsbatch') {
        problems += batchProblems(config)
    }
    if (config.process.executor == 'slurm') {
        problems += slurmProblems(config)
    }
    if (problems) {
        error(problems.join('\n'))
    }
}

def containerProblems(config) {
    def engine = workflow.containerEngine
    def image = config.process.container instanceof CharSequence ? config.process.container : config.params.image
    if (!image) {
        def needed = engine || config.process.executor == 'awsbatch'
        return needed ? ['give --image: docs/deployment.md says how to build one'] : []
    }
    if (!engine && config.process.executor != 'awsbatch') {
        return config.params.image ? ['--image needs -profile docker, podman, singularity, apptainer or aws_batch'] : []
    }
    // Nextflow would take the path of a missing file for a name, and ask a registry for it.
    def isPath = engine in ['singularity', 'apptainer'] && image.toString() ==~ /[.\/].*|[^:]*\.(sif|img)/
    isPath && !file(image.toString(), glob: false).exists() ? ["there is no image ${image}"] : []
}

def batchProblems(config) {
    def ownQueue = config.process.queue instanceof CharSequence
    [
        config.params.queue || ownQueue ? null : 'give --queue, the name of a Batch job queue',
        config.aws?.region ? null : 'set AWS_REGION to the region of the job queue',
        workflow.workDir.scheme == 's3' || config.bucketDir ? null : 'give -work-dir s3://BUCKET/FOLDER: Batch jobs share their files through a bucket',
    ].findAll()
}

// Slurm itself would only refuse a GPU partition once the tasks before base scoring were done.
def slurmProblems(config) {
    def listing = ['sh', '-c', 'sinfo --all --noheader --format=%R 2>&1'].execute()
    def answer = listing.text.trim()
    if (listing.waitFor() != 0) {
        return ["-profile slurm needs a machine that submits to Slurm, and sinfo failed: ${answer}"]
    }
    def partitions = answer.tokenize().unique()
    def asked = [config.params.queue, config.params.gpu_queue].findAll().collectMany { names -> names.toString().tokenize(',') }
    (asked - partitions).collect { name -> "Slurm has no partition ${name}: choose from ${partitions.join(', ')}" }
}
