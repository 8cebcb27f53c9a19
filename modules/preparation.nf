// The stages of preparation.py, tissues.py and genes.py in metasplice/workflow/.

include { bytesOf; quoted; stageCommand } from './tasks'

process SITES {
    label 'tables'
    label 'published'
    ext bytes: { bytesOf(junctions) }

    input:
    tuple val(settings),
        path(genome, stageAs: 'inputs/genome/1/*'),
        path(canonical, stageAs: 'inputs/canonical/1/*'),
        path(curated, stageAs: 'inputs/curated/1/*'),
        path(comprehensive, stageAs: 'inputs/comprehensive/1/*'),
        path(junctions, stageAs: 'inputs/junctions/1/*'),
        path(attributes, stageAs: 'inputs/attributes/1/*'),
        path(samples, stageAs: 'inputs/samples/?/*')

    output:
    path 'sites'

    script:
    stageCommand('sites', settings, 'sites', task.cpus)

    stub:
    'mkdir sites && touch sites/stub'
}

process NOVEL {
    label 'tables'
    ext bytes: { bytesOf(junctions) }

    input:
    tuple val(settings),
        path(genome, stageAs: 'inputs/genome/1/*'),
        path(canonical, stageAs: 'inputs/canonical/1/*'),
        path(curated, stageAs: 'inputs/curated/1/*'),
        path(comprehensive, stageAs: 'inputs/comprehensive/1/*'),
        path(junctions, stageAs: 'inputs/junctions/1/*'),
        path(attributes, stageAs: 'inputs/attributes/1/*'),
        path(samples, stageAs: 'inputs/samples/?/*')

    output:
    path 'novel'

    script:
    stageCommand('novel', settings, 'novel', task.cpus)

    stub:
    'mkdir novel && touch novel/stub'
}

process TISSUES {
    label 'tables'
    ext bytes: { bytesOf(junctions) }

    input:
    tuple val(settings),
        path(genome, stageAs: 'inputs/genome/1/*'),
        path(canonical, stageAs: 'inputs/canonical/1/*'),
        path(curated, stageAs: 'inputs/curated/1/*'),
        path(comprehensive, stageAs: 'inputs/comprehensive/1/*'),
        path(junctions, stageAs: 'inputs/junctions/1/*'),
        path(attributes, stageAs: 'inputs/attributes/1/*'),
        path(samples, stageAs: 'inputs/samples/?/*'),
        path(expression, stageAs: 'inputs/expression/1/*'),
        path(factors, stageAs: 'inputs/factors/1/*')
    path sites, stageAs: 'inputs/sites/1/*'

    output:
    path 'tissues'

    script:
    stageCommand('tissues', settings, 'tissues', task.cpus)

    stub:
    'mkdir tissues && touch tissues/stub'
}

process SEQUENCE {
    label 'tables'

    input:
    tuple val(settings),
        path(genome, stageAs: 'inputs/genome/1/*'),
        path(regions, stageAs: 'inputs/regions/1/*'),
        path(canonical, stageAs: 'inputs/canonical/1/*'),
        path(curated, stageAs: 'inputs/curated/1/*'),
        path(comprehensive, stageAs: 'inputs/comprehensive/1/*')

    output:
    path 'sequence/shard-*', arity: '1..*'

    script:
    stageCommand('sequence', settings, 'sequence', task.cpus)

    stub:
    'mkdir -p sequence/shard-000 sequence/shard-001 && touch sequence/shard-000/stub sequence/shard-001/stub'
}

process CHANNEL {
    tag "${name}"
    label 'tables'

    input:
    tuple val(name),
        val(settings),
        path(tracks, stageAs: 'inputs/tracks/?/*'),
        path(peaks, stageAs: 'inputs/peaks/?/*'),
        path(tpm, stageAs: 'inputs/tpm/1/*'),
        path(canonical, stageAs: 'inputs/canonical/1/*'),
        path(sites, stageAs: 'inputs/sites/1/*')
    path layers, stageAs: 'inputs/layers/?/*'

    output:
    tuple val(name), path('channel/shard-*', arity: '1..*')

    script:
    stageCommand('channel', settings, 'channel', task.cpus)

    stub:
    'mkdir -p channel/shard-000 channel/shard-001 && touch channel/shard-000/stub channel/shard-001/stub'
}

process CHECK {
    label 'tables'

    input:
    tuple val(settings), path(weights, stageAs: 'inputs/weights/1/*'), val(weights_stamp)
    path sites, stageAs: 'inputs/sites/1/*'
    path layers, stageAs: 'inputs/layers/?/*'

    output:
    path 'check'

    script:
    stageCommand('check', settings, 'check', task.cpus)

    stub:
    'mkdir check && touch check/stub'
}

process ESTIMATE {
    label 'light'

    input:
    val settings
    path check, stageAs: 'inputs/*'

    output:
    stdout

    script:
    "metasplice-task ${task.cpus} estimate ${quoted(settings)} ${quoted(check)}"

    stub:
    'echo A stub run gives no estimate.'
}

process GENES {
    label 'tables'
    label 'published'

    input:
    tuple val(settings),
        path(canonical, stageAs: 'inputs/canonical/1/*'),
        path(curated, stageAs: 'inputs/curated/1/*'),
        path(comprehensive, stageAs: 'inputs/comprehensive/1/*'),
        path(paralogs, stageAs: 'inputs/paralogs/1/*')
    path sites, stageAs: 'inputs/sites/1/*'
    path layers, stageAs: 'inputs/layers/?/*'

    output:
    path 'genes'

    script:
    stageCommand('genes', settings, 'genes', task.cpus)

    stub:
    'mkdir genes && touch genes/stub'
}

process BASE {
    tag "${shard}"
    label 'network'

    input:
    tuple val(shard),
        val(settings),
        path(weights, stageAs: 'inputs/weights/1/*'),
        val(weights_stamp),
        path(sequence, stageAs: 'inputs/layers/1/*')

    output:
    tuple val(shard), path("${shard}")

    script:
    stageCommand('base', settings, shard, task.cpus)

    stub:
    "mkdir ${shard} && touch ${shard}/stub"
}

process CONTEXT {
    label 'tables'

    input:
    tuple val(settings), path(canonical, stageAs: 'inputs/canonical/1/*')
    path layers, stageAs: 'inputs/layers/?/*'

    output:
    path 'context/shard-*', arity: '1..*'

    script:
    stageCommand('context', settings, 'context', task.cpus)

    stub:
    'mkdir -p context/shard-000 context/shard-001 && touch context/shard-000/stub context/shard-001/stub'
}
