#!/usr/bin/env nextflow

// `metasplice predict` and `metasplice variants` in shards, from the base model or from one that is already trained.

include { PLANNING } from './modules/planning'
include { checkPlatform } from './modules/platform'
include { JOIN_LOCI; JOIN_VARIANTS; SCORE_LOCI; SCORE_VARIANTS; SITE_TABLE; SPLIT_LOCI; SPLIT_VARIANTS; jobOf } from './modules/prediction'
include { checkResults; checkedOptions; optionFiles; recorded; usage; wantsSites } from './modules/prediction_options'

def only(files, roles) {
    files.findAll { role, paths -> role in roles && paths }
}

// Tasks finish in any order. Items are [shard name, result].
def inOrder(results) {
    results.collect(flat: false).map { items -> [shards: items.toSorted { item -> item[0] }.collect { item -> item[1] }] }
}

// What a predictor is made from, by the rules of metasplice/workflow/sources.py: the options win over the plan.
def setupOf(options, given, steps) {
    def settings = [junctions: false, zero_missing_channels: options.zero_missing_channels == 'true', device: 'auto']
    settings.tissues = options.tissue ?: ''
    def files = given.files.findAll { role, _paths -> !(role in ['regions', 'vcf']) }
    def setup = [settings: settings, files: files, stamps: given.stamps, regions: [:]]
    if (!steps) {
        return setup
    }
    setup += [settings: settings + steps.base.settings, files: steps.base.files + files, stamps: given.stamps + [steps.weights_stamp]]
    if (options.fasta) {
        return setup
    }
    def channels = steps.channels.findAll { step -> step.settings.name in given.channels }
    def junctions = channels.any { step -> step.settings.name == 'junctions' }
    def channelFiles = channels.collectMany { step ->
        step.files.collect { kind, paths -> [step.settings.name + ':' + kind, paths] }
    }
    def annotated = only(steps.sites.files, ['genome', 'canonical', 'curated', 'comprehensive']) + only(files, ['genome'])
    setup + [
        settings: setup.settings + [junctions: junctions, junctions_as_input: steps.check.settings.junctions_as_input],
        files: annotated + channelFiles.collectEntries() + setup.files,
        regions: only(steps.sequence.files, ['regions']),
        table: junctions ? [steps.sites.settings, steps.sites.files + annotated] : [[:], annotated],
    ]
}

workflow SITES {
    take:
    options
    given
    setup

    main:
    def choice = [genes: options.genes ?: '', strand: [plus: '+', minus: '-'][options.strand], shard_bases: options.shard_bases.toLong()]
    SPLIT_LOCI(
        setup.map { own ->
            def regions = only(given.files, ['regions']) ?: (options.genes ? [:] : own.regions)
            jobOf([predictor: own.settings] + choice, own.files + regions, own.stamps)
        }
    )
    SCORE_LOCI(
        SPLIT_LOCI.out.shards.flatten().combine(setup).map { shard, own ->
            [shard.name] + jobOf([predictor: own.settings, min_score: options.min_score.toDouble()], own.files + [shard: [shard]], own.stamps)
        }
    )
    JOIN_LOCI(
        inOrder(SCORE_LOCI.out).combine(SPLIT_LOCI.out.lengths).map { files, lengths ->
            [options.format ?: 'tsv'] + jobOf([:], files + [lengths: [lengths]], [])
        }
    )

    emit:
    JOIN_LOCI.out
}

workflow VARIANTS {
    take:
    options
    given
    setup

    main:
    def settings = [distance: options.distance.toInteger(), mask: options.mask == '1', normalise: options.normalise == 'true']
    SPLIT_VARIANTS(channel.value(jobOf([shard_variants: options.shard_variants.toLong()], only(given.files, ['vcf']), [])))
    SCORE_VARIANTS(
        SPLIT_VARIANTS.out.flatten().combine(setup).map { shard, own ->
            [shard.name] + jobOf([predictor: own.settings] + settings, own.files + [shard: [shard]], own.stamps)
        }
    )
    JOIN_VARIANTS(inOrder(SCORE_VARIANTS.out).map { files -> jobOf([:], files, []) })

    emit:
    JOIN_VARIANTS.out
}

workflow {
    if (params.help.toString() == 'true') {
        log.info(usage())
    }
    else {
        def options = checkedOptions(params)
        checkPlatform()
        def given = optionFiles(options)
        def outdir = file(options.outdir, glob: false)
        checkResults(outdir, options)
        def setup = options.experiment
            ? PLANNING(options.experiment).map { steps -> setupOf(options, given, steps) }
            : channel.value(setupOf(options, given, null))
        if (options.experiment && !options.fasta) {
            SITE_TABLE(setup.map { own -> jobOf(own.table[0], own.table[1], []) })
            setup = setup.combine(SITE_TABLE.out).map { own, table -> own + [files: own.files + [sites: [table]]] }
        }
        if (wantsSites(options)) {
            SITES(options, given, setup).flatten().view { path -> "Sites: ${recorded(outdir, path)}" }
        }
        if (options.vcf) {
            VARIANTS(options, given, setup).view { path -> "Variants: ${recorded(outdir, path)}" }
        }
    }
}
