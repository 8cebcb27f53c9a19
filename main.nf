#!/usr/bin/env nextflow

// The stages of `metasplice run`, wired as in metasplice/workflow/local.py and fanned out over shards and models.

include { checkOptions; checkOutdir; claim; usage } from './modules/options'
include { PLANNING } from './modules/planning'
include { BASE; CHANNEL; CHECK; SEQUENCE; SITES } from './modules/preparation'
include { REPORT; SCORE; TRAIN } from './modules/study'
include { inputsOf } from './modules/tasks'

// A store maps each layer's name to its folders in shard order. This turns some of its layers into a list per shard.
def shardsOf(store, names) {
    names.collect { name -> store[name] }.transpose()
}

// Tasks finish in any order, and what is gathered from them must not depend on it. Items are [key, folder].
def gather(results) {
    results.collect(flat: false).map { items -> items.toSorted { item -> item[0] }.collect { item -> item[1] } }
}

workflow STAGES {
    take:
    plan

    main:
    def annotations = ['canonical', 'curated', 'comprehensive']
    SITES(plan.map { steps -> inputsOf(steps.sites, ['genome'] + annotations + ['junctions', 'attributes', 'samples']) })
    SEQUENCE(plan.map { steps -> inputsOf(steps.sequence, ['genome', 'regions'] + annotations) })
    def sites = SITES.out.collect()
    def sequence = SEQUENCE.out.collect(sort: true)

    // Only the channel with no files of its own reads the site table, so a new annotation reruns no track.
    CHANNEL(
        plan.flatMap { steps -> steps.channels }.combine(SITES.out).map { step, table ->
            [step.settings.name] + inputsOf(step, ['tracks', 'peaks']) + [step.files ? [] : table]
        },
        sequence
    )
    def unscored = sequence.map { shards -> ['sequence', shards] }.mix(CHANNEL.out).collect(flat: false).map { layers ->
        layers.collectEntries { name, shards -> [name, shards.toSorted()] }
    }
    CHECK(
        plan.map { steps -> inputsOf(steps.check, ['weights']) + [steps.weights_stamp] },
        sites,
        unscored.map { layers -> shardsOf(layers, layers.keySet().toSorted()).flatten() }
    )

    // Base scoring waits for the check without taking its result, which changes with every new track.
    BASE(
        plan.combine(CHECK.out).combine(sequence.flatten()).map { steps, _findings, shard ->
            [shard.name] + inputsOf(steps.base, ['weights']) + [steps.weights_stamp, shard]
        }
    )
    def store = unscored.combine(gather(BASE.out).map { shards -> [base: shards] }).map { layers, base -> layers + base }

    def models = plan.flatMap { steps -> steps.train }.combine(store).map { step, layers ->
        [step.settings.name, step, shardsOf(layers, ['sequence', 'base'] + step.settings.channels)]
    }
    TRAIN(models.map { name, step, shards -> [name] + inputsOf(step, []) + [shards.flatten()] }, sites)

    def baselines = store.map { layers -> ['base', shardsOf(layers, ['sequence', 'base']), []] }
    def trained = models.join(TRAIN.out).map { name, _step, shards, model -> [name, shards, model] }
    SCORE(
        baselines.mix(trained).combine(plan).flatMap { name, shards, model, steps ->
            shards.collect { layers -> [name + '/' + layers[0].name] + inputsOf(steps.score, []) + [layers, model] }
        },
        sites
    )

    REPORT(plan.map { steps -> inputsOf(steps.report, [])[0] }, gather(SCORE.out), gather(TRAIN.out), CHECK.out)

    emit:
    REPORT.out.page
}

workflow {
    if (params.help.toString() == 'true') {
        log.info(usage())
    }
    else {
        checkOptions(params)
        def outdir = file(params.outdir.toString(), glob: false)
        checkOutdir(outdir, params.experiment == null)
        def plan = PLANNING(params.experiment?.toString()).map { steps ->
            claim(outdir, params.experiment == null)
            steps
        }
        STAGES(plan).view { _page -> "The report is ${outdir.resolve('report.html').toUriString()}" }
    }
}
