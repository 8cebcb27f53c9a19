// The stages of metasplice/workflow/study.py.

include { stageCommand } from './tasks'

process TRAIN {
    tag "${name}"
    label 'network'
    label 'published'

    input:
    tuple val(name), val(settings), path(layers, stageAs: 'inputs/layers/?/*')
    path sites, stageAs: 'inputs/sites/1/*'

    output:
    tuple val(name), path("models/${name}")

    script:
    stageCommand('train', settings, "models/${name}", task.cpus)
}

process SCORE {
    tag "${name}"
    label 'network'

    input:
    tuple val(name), val(settings), path(layers, stageAs: 'inputs/layers/?/*'), path(model, stageAs: 'inputs/model/1/*')
    path sites, stageAs: 'inputs/sites/1/*'

    output:
    tuple val(name), path('tallies')

    script:
    stageCommand('score', settings, 'tallies', task.cpus)
}

process REPORT {
    label 'tables'
    label 'published'

    input:
    val settings
    path tallies, stageAs: 'inputs/tallies/?/*'
    path models, stageAs: 'inputs/models/?/*'
    path findings, stageAs: 'inputs/check/1/*'

    output:
    path 'report.html', emit: page
    path 'metrics.tsv', emit: metrics

    script:
    stageCommand('report', settings, '.', task.cpus)
}
