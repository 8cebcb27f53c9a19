// From the experiment file to the plan: its steps, each with its settings and with files that are known to exist.
// These processes have no `stub:`, so that a stub run still checks the experiment and has its real steps.

include { findPlanFiles; findSamples; mapSteps } from './files'
include { stageable; stamp } from './staging'
include { quoted } from './tasks'

process SIMULATE {
    label 'tables'

    output:
    path 'simulated'

    script:
    "metasplice-task ${task.cpus} simulate simulated"
}

process PLAN {
    label 'light'
    cache false

    input:
    path experiment, stageAs: 'inputs/*'

    output:
    stdout

    script:
    "metasplice-task ${task.cpus} plan ${quoted(experiment)}"
}

process SAMPLES {
    label 'light'

    input:
    path junctions, stageAs: 'inputs/*'

    output:
    stdout

    script:
    "metasplice-task ${task.cpus} samples ${junctions ? quoted(junctions) : ''}"
}

def parse(json) {
    new groovy.json.JsonSlurperClassic().parseText(json)
}

def experimentFile(name) {
    def path = file(name, glob: false)
    if (!path.isFile()) {
        error("there is no experiment file ${path.toUriString()}")
    }
    path
}

workflow PLANNING {
    take:
    name  // of the experiment file, or null for a simulated one

    main:
    def experiment = name ? channel.value(experimentFile(name)) : SIMULATE().map { folder -> folder.resolve('experiment.yaml') }
    PLAN(experiment.map { path -> stageable(path) })
    def found = PLAN.out.combine(experiment).map { json, path -> findPlanFiles(parse(json), path.parent) }
    SAMPLES(found.map { steps -> (steps.sites.files.junctions ?: []).collect { path -> stageable(path) } })
    plan = found.combine(SAMPLES.out).map { steps, json ->
        def files = steps.sites.files + [samples: findSamples(parse(json), steps.sites.files.junctions?.first())]
        def staged = mapSteps(steps + [sites: steps.sites + [files: files]]) { step ->
            step + [files: step.files.collectEntries { role, paths -> [role, paths.collect { path -> stageable(path) }] }]
        }
        staged + [weights_stamp: stamp(steps.base.files.weights[0])]
    }

    emit:
    plan
}
