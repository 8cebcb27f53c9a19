// The stages of training.py, scoring.py and study.py in metasplice/workflow/.

include { ranksOf; stageCommand } from './tasks'

process TRAIN {
    tag "${name}"
    label 'network'
    label 'published'
    ext ranks: { ranksOf(settings) }

    input:
    tuple val(name), val(settings), path(layers, stageAs: 'inputs/layers/?/*'), path(tissues, stageAs: 'inputs/tissues/1/*')
    path sites, stageAs: 'inputs/sites/1/*'

    output:
    tuple val(name), path("models/${name}")

    script:
    stageCommand('train', settings, "models/${name}", task.cpus)

    stub:
    "mkdir -p models/${name} && touch models/${name}/stub"
}

process SCORE {
    tag "${name}"
    label 'network'
    ext ranks: { model ? 1 : 0 }

    input:
    tuple val(name), val(settings), path(layers, stageAs: 'inputs/layers/?/*'), path(model, stageAs: 'inputs/model/1/*')
    path sites, stageAs: 'inputs/sites/1/*'
    path novel, stageAs: 'inputs/novel/1/*'

    output:
    tuple val(name), path('tallies')

    script:
    stageCommand('score', settings, 'tallies', task.cpus)

    stub:
    'mkdir tallies && touch tallies/stub'
}

process ZERO {
    tag "${name}"
    label 'network'

    input:
    tuple val(name), val(settings), path(layers, stageAs: 'inputs/layers/?/*'), path(model, stageAs: 'inputs/model/1/*')
    path sites, stageAs: 'inputs/sites/1/*'
    path novel, stageAs: 'inputs/novel/1/*'

    output:
    tuple val(name), path('tallies')

    script:
    stageCommand('zero', settings, 'tallies', task.cpus)

    stub:
    'mkdir tallies && touch tallies/stub'
}

process TOOL {
    tag "${name}"
    label 'tables'

    input:
    tuple val(name), val(settings), path(scores, stageAs: 'inputs/scores/1/*')
    path layers, stageAs: 'inputs/layers/?/*'
    path sites, stageAs: 'inputs/sites/1/*'
    path novel, stageAs: 'inputs/novel/1/*'

    output:
    tuple val(name), path('tool')

    script:
    stageCommand('tool', settings, 'tool', task.cpus)

    stub:
    'mkdir tool && touch tool/stub'
}

process REPORT {
    label 'tables'
    label 'published'

    input:
    val settings
    path tallies, stageAs: 'inputs/tallies/?/*'
    path models, stageAs: 'inputs/models/?/*'
    path genes, stageAs: 'inputs/genes/1/*'
    path findings, stageAs: 'inputs/check/?/*'
    path sites, stageAs: 'inputs/sites/1/*'
    path tissues, stageAs: 'inputs/tissues/1/*'

    output:
    path 'report.html', emit: page
    path 'metrics.tsv', emit: metrics

    script:
    stageCommand('report', settings, '.', task.cpus)

    stub:
    'touch report.html metrics.tsv'
}
