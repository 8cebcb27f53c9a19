// From a step of the plan to a task's inputs and command.

// The step's settings as JSON, then its files for each of `roles`. A role that it lacks has none.
def inputsOf(step, roles) {
    [groovy.json.JsonOutput.toJson(step.settings)] + roles.collect { role -> step.files[role] ?: [] }
}

def ranksOf(settings) {
    new groovy.json.JsonSlurperClassic().parseText(settings).training.processes
}

// A `path` input is one file, or a list of any number.
def bytesOf(files) {
    (files instanceof List ? files : [files]).sum(0) { path -> path.size() }
}

def quoted(text) {
    "'" + text.toString().replace("'", "'\\''") + "'"
}

// The stage reads inputs/ROLE/NUMBER/FILE and fills the folder `out`.
def stageCommand(name, settings, out, cpus) {
    "metasplice-task ${cpus} stage ${name} ${quoted(settings)} inputs ${quoted(out)}"
}
