// provenance.json, by metasplice/workflow/provenance.py. Each role's files have a task of their own, so that -resume
// reads again only those that changed.

include { inputsOf; quoted } from './tasks'

process CHECKSUMS {
    tag "${role}"
    label 'light'

    input:
    tuple val(role), val(settings), path(others, stageAs: 'inputs/?/*'), val(weights_stamp)

    output:
    tuple val(role), path('checksums.json')

    script:
    "metasplice-task ${task.cpus} checksums ${quoted(settings)} inputs checksums.json"

    stub:
    'touch checksums.json'
}

process PROVENANCE {
    label 'light'
    label 'published'

    input:
    val settings
    path checksums, stageAs: 'inputs/?/*'

    output:
    path 'provenance.json'

    script:
    "metasplice-task ${task.cpus} provenance ${quoted(settings)} inputs provenance.json"

    stub:
    'touch provenance.json'
}

// A sample sheet stands for its samples too, and a genome's indexes are left out.
def filesOf(step, steps) {
    def paths = step.files.collectMany { role, own -> role == 'genome' ? own.take(1) : own }
    step.files.junctions ? paths + steps.sites.files.samples : paths
}

workflow RECORDING {
    take:
    plan

    main:
    CHECKSUMS(
        plan.flatMap { steps ->
            steps.checksums.collect { step ->
                [step.settings.role] + inputsOf(step, []) + [filesOf(step, steps), step.files.weights ? steps.weights_stamp : '']
            }
        }
    )
    PROVENANCE(
        plan.map { steps -> inputsOf(steps.provenance, [])[0] },
        CHECKSUMS.out.toList().map { items -> items.toSorted { item -> item[0] }.collect { item -> item[1] } }
    )

    emit:
    PROVENANCE.out
}
