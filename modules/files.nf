// Finding the files that an experiment names, by the rules of metasplice/workflow/files.py.
// They go through Nextflow's paths, and not through Python, since a task may run where the files cannot be seen.

include { followed; indexesOf } from './staging'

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
        def paths = patterns.collectMany { pattern -> matches(pattern, folder) }.unique { path -> path.toUriString() }
        if (paths.size() > 1 && !(role in ['tracks', 'peaks'])) {
            error("${patterns[0]} matches ${paths.size()} files, and must name just one")
        }
        [role, role == 'genome' ? paths + indexesOf(paths[0]) : paths]
    }
    [settings: step.settings, files: found]
}

def findSamples(written, sheet) {
    written.collect { name ->
        def path = locate(name, sheet.parent)
        if (!path.isFile()) {
            error("${sheet.toUriString()} lists ${path.toUriString()}, which is not there: paths are relative to the sheet")
        }
        path
    }
}

def isUrl(written) {
    written ==~ '[a-z][a-z0-9]+://.*'
}

def onWeb(path) {
    path.scheme in ['http', 'https', 'ftp']
}

// A URL or an absolute path means the same wherever `folder` is.
def locate(name, folder) {
    def written = expandHome(name)
    if (isUrl(written)) {
        return file(written ==~ '(https?|ftp):.*' ? written.replace(' ', '%20') : written, glob: false)
    }
    if (folder.scheme == 'file') {
        return folder.resolve(written)
    }
    if (written.startsWith('/')) {
        return file(written, glob: false)
    }
    // A bucket has no links, and would take `..` for a name.
    folder.resolve(onWeb(folder) ? java.net.URLEncoder.encode(written, 'UTF-8').replace('+', '%20').replace('%2F', '/') : written).normalize()
}

def matches(pattern, folder) {
    def written = expandHome(pattern)
    def literal = locate(written, folder)
    if (onWeb(literal) && (written.endsWith('/') || !literal.exists())) {
        error("cannot download a file from ${literal.toUriString()}: check the address. On a web server, name each file, and no glob or folder")
    }
    if (literal.exists()) {
        return [literal]
    }
    def relative = literal.scheme == 'file' && !isUrl(written) && !written.startsWith('/')
    def found = relative ? expand(folder, written.tokenize('/')) : expand(literal.root, literal.collect { part -> part.toString() })
    if (!found) {
        error("there is no file ${literal.toUriString()}: paths are relative to the experiment file")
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
    def names = followed(folder).listFiles().collect { child -> child.name }
    def children = names.findAll { name -> part.startsWith('.') || !name.startsWith('.') }.collect { name -> folder.resolve(name) }
    if (part == '**') {
        return expand(folder, parts.tail()) + children.collectMany { child -> expand(child, parts) }
    }
    // Java gives braces and backslashes a meaning, and refuses a bracket that is not closed.
    def local = java.nio.file.FileSystems.getDefault()
    def glob = local.getPathMatcher('glob:' + part.replaceAll('[{}\\\\]|\\[(?!.+\\])', '\\\\$0'))
    children.findAll { child -> glob.matches(local.getPath(child.name)) }.collectMany { child -> expand(child, parts.tail()) }
}
