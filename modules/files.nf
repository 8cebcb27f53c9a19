// Finding the files that an experiment names, by the rules of metasplice/workflow/files.py.
// They go through Nextflow's paths, and not through Python, since a task may run where the files cannot be seen.

// The plan with `change` applied to every step. Some of its entries are lists of steps.
def mapSteps(plan, change) {
    plan.collectEntries { name, steps -> [name, steps instanceof List ? steps.collect(change) : change.call(steps)] }
}

// One call for the whole plan: Nextflow hides the message of an error that passes through two included functions.
def findPlanFiles(plan, folder) {
    mapSteps(plan) { step -> findFiles(step, folder) }
}

// The step with its paths and globs, which are relative to `folder`, replaced by files.
def findFiles(step, folder) {
    def found = step.files.collectEntries { role, patterns ->
        def paths = patterns.collectMany { pattern -> matches(pattern, folder) }.unique { path -> path.toString() }
        if (paths.size() > 1 && !(role in ['tracks', 'peaks'])) {
            error("${patterns[0]} matches ${paths.size()} files, and must name just one")
        }
        [role, role == 'genome' ? paths + indexesOf(paths[0]) : paths]
    }
    [settings: step.settings, files: found]
}

def findSamples(written, sheet) {
    written.collect { name ->
        def path = sheet.parent.resolve(expandHome(name))
        if (!path.isFile()) {
            error("${sheet} lists ${path}, which is not there: paths are relative to the sheet")
        }
        path
    }
}

def matches(pattern, folder) {
    def written = expandHome(pattern)
    def literal = folder.resolve(written)
    if (literal.exists()) {
        return [literal]
    }
    def found = expand(written.startsWith('/') ? literal.root : folder, written.tokenize('/'))
    if (!found) {
        error("there is no file ${literal}: paths are relative to the experiment file")
    }
    // Python orders paths part by part, so that d/ comes before d-2/.
    found.toSorted { path -> path.toString().replace('/', '\u0001') }
}

def expandHome(path) {
    path == '~' || path.startsWith('~/') ? System.getenv('HOME') + path.substring(1) : path
}

// Nextflow's own globs would give braces a meaning, and would read `folder` as a pattern too.
def expand(folder, parts) {
    if (!parts) {
        return folder.exists() ? [folder] : []
    }
    def part = parts.head()
    if (!(part =~ /[*?\[]/)) {
        return expand(folder.resolve(part), parts.tail())
    }
    if (!folder.isDirectory()) {
        return parts == ['**'] && folder.exists() ? [folder] : []
    }
    // listFiles does not follow a link to a folder.
    def names = folder.toRealPath().listFiles().collect { child -> child.name }
    def children = names.findAll { name -> part.startsWith('.') || !name.startsWith('.') }.collect { name -> folder.resolve(name) }
    if (part == '**') {
        return expand(folder, parts.tail()) + children.collectMany { child -> expand(child, parts) }
    }
    // Java gives braces and backslashes a meaning, and refuses a bracket that is not closed.
    def local = java.nio.file.FileSystems.getDefault()
    def glob = local.getPathMatcher('glob:' + part.replaceAll('[{}\\\\]|\\[(?!.+\\])', '\\\\$0'))
    children.findAll { child -> glob.matches(local.getPath(child.name)) }.collectMany { child -> expand(child, parts.tail()) }
}

// An index older than its genome is left behind here, because a copy of it would look new.
def indexesOf(genome) {
    ['.fai', '.gzi'].collect { suffix -> genome.resolveSibling(genome.name + suffix) }.findAll { index ->
        index.exists() && index.lastModified().intdiv(1000) >= genome.lastModified().intdiv(1000)
    }
}
