# A one-node Slurm on 127.0.0.1, with its own configuration and its own munge.

slurm=$state/slurm
export SLURM_CONF=$slurm/slurm.conf
daemons=()

start_slurm() {
    local host
    host=$(hostname --short)
    rm -rf "$slurm"
    mkdir -p "$slurm"/{state,spool}
    cat > "$SLURM_CONF" << CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
AuthInfo=socket=$slurm/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
StateSaveLocation=$slurm/state
SlurmdSpoolDir=$slurm/spool
SlurmctldPidFile=$slurm/slurmctld.pid
SlurmdPidFile=$slurm/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=$slurm/jobs.log
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=$host Default=YES
CONF
    mungekey --create --keyfile "$slurm/munge.key"
    start_daemon munged --foreground --socket "$slurm/munge.socket" --key-file "$slurm/munge.key" \
        --pid-file "$slurm/munged.pid" --seed-file "$slurm/munged.seed"
    wait_until test -S "$slurm/munge.socket"
    start_daemon slurmctld -D
    start_daemon slurmd -D
    wait_until node_is_idle
}

start_daemon() {
    "$@" &> "$slurm/$1.log" 9>&- &
    daemons+=($!)
}

node_is_idle() {
    [[ $(sinfo --noheader --format=%T 2> /dev/null) == idle ]]
}

wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "error: Slurm did not start: see the logs in $slurm" >&2 && exit 1; }
        sleep 1
    done
}

stop_slurm() {
    scancel --user "$user" || true
    kill "${daemons[@]}" || true
    wait
}
