// Where Nextflow's own handling of input files falls short.

// Changes when a file does. Nextflow itself does not notice a file that is overwritten inside a folder.
def stamp(path) {
    if (path.isDirectory()) {
        return path.toRealPath().listFiles().toSorted().collect { child -> stamp(child) }.join('\n')
    }
    path.exists() ? [path.toUriString(), path.size(), path.lastModified()].join(' ') : ''
}

// Nextflow's staging script lets the shell expand $, globs and braces, so a path that has any is staged from a copy.
def stageable(path) {
    def expanded = '[$*?\\[\\]{}\\p{Cntrl}]'
    if (!(path.toRealPath().toString() + path.name =~ expanded)) {
        return path
    }
    def copy = workflow.workDir.resolve('copies').resolve(stamp(path).md5()).resolve(path.name.replaceAll(expanded, '_'))
    if (!copy.exists()) {
        def draft = copy.resolveSibling(java.util.UUID.randomUUID().toString())
        copy.parent.mkdirs()
        path.toRealPath().copyTo(draft)
        draft.moveTo(copy)
    }
    copy
}
