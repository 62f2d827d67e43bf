# shellcheck shell=bash
# Source this, as root, for a private one-node Slurm in $1 that stops when the shell exits.
# It needs Debian's slurmctld, slurmd, slurm-client and munge, and leaves /etc/slurm alone.

slurm=$1
port=${SLURM_TEST_PORT:-16817}
node=$(hostname -s)
if [[ $(getent ahostsv4 "$node") != 127.* ]]; then
    echo "error: the daemons listen on the address of $node, which is not a loopback one." >&2
    exit 2
fi
mkdir -p "$slurm"/{bin,state,spool}
export SLURM_CONF=$slurm/slurm.conf

# The node claims a GPU and the memory of a usual one, so that such requests are accepted.
echo "Name=gpu File=/dev/zero" > "$slurm/gres.conf"
cat > "$SLURM_CONF" << END
ClusterName=loopback
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$slurm/munge.socket
StateSaveLocation=$slurm/state
SlurmdSpoolDir=$slurm/spool
SlurmctldPidFile=$slurm/slurmctld.pid
SlurmdPidFile=$slurm/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MpiDefault=none
MinJobAge=3600
GresTypes=gpu
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=64000 Gres=gpu:1
PartitionName=main Nodes=$node Default=YES State=UP
END

# The executor clears SLURM_CONF before it calls srun.
printf '#!/bin/bash\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" \
    > "$slurm/bin/srun"
chmod +x "$slurm/bin/srun"
export PATH=$slurm/bin:$PATH

daemons=()
stop_slurm() {
    scancel --partition=main || true
    for _ in {1..30}; do [[ -z $(squeue --noheader) ]] && break; sleep 1; done
    kill "${daemons[@]}"
}
trap stop_slurm EXIT

mungekey --create --keyfile="$slurm/munge.key"
munged --foreground --force --key-file="$slurm/munge.key" --socket="$slurm/munge.socket" \
    --pid-file="$slurm/munged.pid" --seed-file="$slurm/munged.seed" &> "$slurm/munged.log" &
daemons+=($!)
for _ in {1..50}; do [[ -S $slurm/munge.socket ]] || sleep 0.1; done
for daemon in slurmctld slurmd; do
    "$daemon" -D &> "$slurm/$daemon.log" &
    daemons+=($!)
done
until [[ $(sinfo --noheader --format=%t) == idle ]]; do
    if ((SECONDS > 60)); then
        echo "error: Slurm did not start; its logs are in $slurm." >&2
        exit 1
    fi
    sleep 1
done
