// Where Nextflow's own handling of input files falls short.

// listFiles and copyTo do not follow a link to a folder. A bucket has no links, and its paths refuse toRealPath.
def followed(path) {
    path.scheme == 'file' ? path.toRealPath() : path
}

// In milliseconds. A web server need not say.
def modified(path) {
    java.nio.file.Files.readAttributes(path, java.nio.file.attribute.BasicFileAttributes).lastModifiedTime()?.toMillis() ?: 0
}

// Changes when a file does. Nextflow itself does not notice a file that is overwritten inside a folder.
def stamp(path) {
    if (path.isDirectory()) {
        return followed(path).listFiles().toSorted().collect { child -> stamp(child) }.join('\n')
    }
    path.exists() ? [path.toUriString(), path.size(), modified(path)].join(' ') : ''
}

// Nextflow's staging script lets the shell expand $, globs and braces, so a path that has any is staged from a copy.
def stageable(path) {
    def expanded = '[$*?\\[\\]{}\\p{Cntrl}]'
    if (!(followed(path).toString() + path.name =~ expanded)) {
        return path
    }
    def copy = workflow.workDir.resolve('copies').resolve(stamp(path).md5()).resolve(path.name.replaceAll(expanded, '_'))
    if (!copy.exists()) {
        def draft = copy.resolveSibling(java.util.UUID.randomUUID().toString())
        copy.parent.mkdirs()
        followed(path).copyTo(draft)
        draft.moveTo(copy)
    }
    copy
}

// An index older than its genome is left behind here, because a copy of it would look new.
def indexesOf(genome) {
    ['.fai', '.gzi'].collect { suffix -> genome.resolveSibling(genome.name + suffix) }.findAll { index ->
        index.exists() && modified(index).intdiv(1000) >= modified(genome).intdiv(1000)
    }
}
