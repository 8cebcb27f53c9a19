#!/usr/bin/env nextflow

// The stages of `metasplice run`, wired as in metasplice/workflow/local.py and fanned out over shards and models.

include { checkOptions; checkOutdir; claim; usage } from './modules/options'
include { PLANNING } from './modules/planning'
include { checkPlatform } from './modules/platform'
include { BASE; CHANNEL; CHECK; CONTEXT; ESTIMATE; GENES; NOVEL; SEQUENCE; SITES; TISSUES } from './modules/preparation'
include { RECORDING } from './modules/provenance'
include { REPORT; SCORE; TOOL; TRAIN; ZERO } from './modules/study'
include { inputsOf } from './modules/tasks'

// A store maps each layer's name to its folders in shard order. This turns some of its layers into a list per shard.
def shardsOf(store, names) {
    names.collect { name -> store[name] }.transpose()
}

// Tasks finish in any order, and what is gathered from them must not depend on it. Items are [key, folder].
def gather(results) {
    results.toList().map { items -> items.toSorted { item -> item[0] }.collect { item -> item[1] } }
}

// One list from channels that each give a folder or a list of them. The `concat` operator would do the same, but it opens
// its channels one by one, even after a task has failed, and Nextflow then waits for them for ever.
def chained(channels) {
    channels.inject { all, next -> all.combine(next) }.collect()
}

// One task of `step` for each of a model's shards. The baselines have no model.
def perShard(name, step, shards, model) {
    shards.collect { layers -> [name + '/' + layers[0].name] + inputsOf(step, []) + [layers, model] }
}

workflow STAGES {
    take:
    plan

    main:
    def annotations = ['canonical', 'curated', 'comprehensive']
    def siteRoles = ['genome'] + annotations + ['junctions', 'attributes', 'samples']
    SITES(plan.map { steps -> inputsOf(steps.sites, siteRoles) })
    // Planning finds the files of the samples once, for the site table.
    NOVEL(plan.flatMap { steps -> steps.novel.collect { step -> inputsOf(step + [files: steps.sites.files], siteRoles) } })
    SEQUENCE(plan.map { steps -> inputsOf(steps.sequence, ['genome', 'regions'] + annotations) })
    def sites = SITES.out.collect()
    def novel = NOVEL.out.toList()
    def sequence = SEQUENCE.out.collect(sort: true)
    TISSUES(
        plan.flatMap { steps ->
            steps.tissues.collect { step -> inputsOf(step + [files: step.files + steps.sites.files], siteRoles + ['expression', 'factors']) }
        },
        sites
    )
    def tissues = TISSUES.out.toList()

    // Only the channel with no files of its own reads the site table, so a new annotation reruns no track.
    CHANNEL(
        plan.flatMap { steps -> steps.channels }.combine(SITES.out).map { step, table ->
            [step.settings.name] + inputsOf(step, ['tracks', 'peaks', 'tpm', 'canonical']) + [step.files ? [] : table]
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
    def estimated = ESTIMATE(plan.map { steps -> inputsOf(steps.estimate, [])[0] }, CHECK.out).view { text -> text.trim() }
    GENES(plan.map { steps -> inputsOf(steps.genes, annotations + ['paralogs']) }, sites, sequence)
    TOOL(
        plan.flatMap { steps -> steps.tools }.map { step -> [step.settings.name] + inputsOf(step, ['scores']) },
        sequence,
        sites,
        novel
    )
    def checks = chained([CHECK.out, novel, tissues, GENES.out, gather(TOOL.out)])

    def recorded = RECORDING(plan.combine(checks.combine(estimated).map { _results -> true }).map { steps, _passed -> steps })

    // Base scoring waits for the checks and the record without taking them, since they change with every new track.
    BASE(
        plan.combine(recorded.map { _file -> true }).combine(sequence.flatten()).map { steps, _passed, shard ->
            [shard.name] + inputsOf(steps.base, ['weights']) + [steps.weights_stamp, shard]
        }
    )
    def base = gather(BASE.out)
    CONTEXT(plan.map { steps -> inputsOf(steps.context, ['canonical']) }, chained([sequence, base]))
    def scored = base.map { shards -> [base: shards] }.combine(CONTEXT.out.map { shards -> [gene_context: shards.toSorted()] })
    def store = unscored.combine(scored).map { layers, scores, context -> layers + scores + context }

    def models = plan.flatMap { steps -> steps.train }.combine(store).map { step, layers ->
        [step.settings.name, step, shardsOf(layers, ['sequence', 'base'] + step.settings.channels)]
    }
    // Only a model with per-tissue labels takes the tissues, so that a change to them retrains no other.
    TRAIN(
        models.combine(tissues.map { folders -> [folders] }).map { name, step, shards, folders ->
            [name] + inputsOf(step, []) + [shards.flatten(), step.settings.preset.tissues ? folders : []]
        },
        sites
    )

    def baselines = store.map { layers -> ['base', shardsOf(layers, ['sequence', 'base']), []] }
    def trained = models.join(TRAIN.out).map { name, _step, shards, model -> [name, shards, model] }
    SCORE(
        baselines.mix(trained).combine(plan).flatMap { name, shards, model, steps -> perShard(name, steps.score, shards, model) },
        sites,
        novel
    )
    def zeroed = plan.flatMap { steps -> steps.zero }.map { step -> [step.settings.name, step] }.join(trained)
    ZERO(zeroed.flatMap { name, step, shards, model -> perShard(name + '@zeroed', step, shards, model) }, sites, novel)

    def tallies = gather(SCORE.out.mix(ZERO.out, TOOL.out))
    REPORT(plan.map { steps -> inputsOf(steps.report, [])[0] }, tallies, gather(TRAIN.out), GENES.out, checks, sites, tissues)

    emit:
    REPORT.out.page
}

workflow {
    if (params.help.toString() == 'true') {
        log.info(usage())
    }
    else {
        checkOptions(params)
        checkPlatform()
        def outdir = file(params.outdir.toString(), glob: false)
        checkOutdir(outdir, params.experiment == null)
        def plan = PLANNING(params.experiment?.toString()).map { steps ->
            claim(outdir, params.experiment == null)
            steps
        }
        STAGES(plan).view { _page -> "The report is ${outdir.resolve('report.html').toUriString()}" }
    }
}
