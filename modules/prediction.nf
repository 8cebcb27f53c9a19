// The tasks of metasplice/workflow/sharding.py. Each takes a `job` from `jobOf`, and then the files that go with it.

include { quoted } from './tasks'

// `files` maps roles to lists. The genome is staged apart, since its indexes must lie beside it.
def jobOf(settings, files, stamps) {
    def others = files.findAll { role, _paths -> role != 'genome' }
    def roles = others.collectMany { role, paths -> paths.collect { _path -> role } }
    def job = [settings, roles].collect { part -> groovy.json.JsonOutput.toJson(part) } + [stamps]
    [job, files.genome ?: [], others.collectMany { _role, paths -> paths }]
}

def shardCommand(name, job, out, cpus) {
    "metasplice-task ${cpus} shard ${name} ${quoted(job[0])} ${quoted(job[1])} ${quoted(out)}"
}

process SITE_TABLE {
    label 'tables'

    input:
    tuple val(job), path(genome, stageAs: 'genome/*'), path(others, stageAs: 'inputs/?/*')

    output:
    path 'sites'

    script:
    shardCommand('table', job, 'sites', task.cpus)

    stub:
    'mkdir sites && touch sites/stub'
}

process SPLIT_LOCI {
    label 'tables'
    // Its warnings name the channels that will be zero.
    debug true

    input:
    tuple val(job), path(genome, stageAs: 'genome/*'), path(others, stageAs: 'inputs/?/*')

    output:
    path 'shards/shard-*', arity: '1..*', emit: shards
    path 'shards/lengths.json', emit: lengths

    script:
    shardCommand('split_loci', job, 'shards', task.cpus) + ' 2>&1'

    stub:
    'mkdir shards && touch shards/lengths.json shards/shard-000000.json shards/shard-000001.json'
}

process SCORE_LOCI {
    tag "${name}"
    label 'network'

    input:
    tuple val(name), val(job), path(genome, stageAs: 'genome/*'), path(others, stageAs: 'inputs/?/*')

    output:
    tuple val(name), path('scored')

    script:
    shardCommand('score_loci', job, 'scored', task.cpus)

    stub:
    'mkdir scored && touch scored/stub'
}

process JOIN_LOCI {
    label 'tables'
    label 'published'

    input:
    tuple val(format), val(job), path(genome, stageAs: 'genome/*'), path(others, stageAs: 'inputs/?/*')

    output:
    path 'predictions.*', arity: '1..*'

    script:
    shardCommand('join_loci', job, "predictions.${format}", task.cpus)

    stub:
    "touch predictions.${format}"
}

process SPLIT_VARIANTS {
    label 'light'

    input:
    tuple val(job), path(genome, stageAs: 'genome/*'), path(others, stageAs: 'inputs/?/*')

    output:
    path 'shards/shard-*', arity: '1..*'

    script:
    shardCommand('split_variants', job, 'shards', task.cpus)

    stub:
    'mkdir shards && touch shards/shard-000000.vcf.gz shards/shard-000001.vcf.gz'
}

process SCORE_VARIANTS {
    tag "${name}"
    label 'network'

    input:
    tuple val(name), val(job), path(genome, stageAs: 'genome/*'), path(others, stageAs: 'inputs/?/*')

    output:
    tuple val(name), path('scored.vcf.gz')

    script:
    shardCommand('score_variants', job, 'scored.vcf.gz', task.cpus)

    stub:
    'touch scored.vcf.gz'
}

process JOIN_VARIANTS {
    label 'light'
    label 'published'

    input:
    tuple val(job), path(genome, stageAs: 'genome/*'), path(others, stageAs: 'inputs/?/*')

    output:
    path 'variants.vcf.gz'

    script:
    shardCommand('join_variants', job, 'variants.vcf.gz', task.cpus)

    stub:
    'touch variants.vcf.gz'
}
