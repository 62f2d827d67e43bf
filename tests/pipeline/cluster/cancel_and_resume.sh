#!/usr/bin/env bash
# Run the GROMACS example through a real Slurm, cancel jobs half-way, and check that it resumes.
# Usage, as root, with phasepoint[slurm] on the PATH: cancel_and_resume.sh [FLAG of phasepoint run]...
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
echo "working in $PWD"
# shellcheck source=tests/pipeline/cluster/loopback_slurm.sh
source "$here/loopback_slurm.sh" "$PWD/cluster"

results=results/gromacs-short
run=(phasepoint run gromacs-short --pilots 1 --runs 1 "$@")
# There is no accounting database for sacct to ask.
on_slurm=(--slurm --snakemake=--slurm-{status-command=squeue,init-seconds-before-status-checks=2})

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# The given field of each job of a rule, oldest first.
jobs_of() {
    squeue --noheader --states=all --sort=i --format="%k $2" | sed -n "s/^rule_$1_[^ ]* //p" | xargs
}

profile_jobs_are() {
    [[ $(jobs_of profile %T) == "$1" ]]
}

await() {
    until "$@"; do
        kill -0 "$pipeline" || fail "the pipeline ended before: $*"
        sleep 0.1
    done
}

# Cancel the running job of a rule, once GROMACS has printed the given text in it.
cancel_half_way() {
    await grep -rqs --include="$1*.output" "$2" "$results/logs"
    scancel "$(jobs_of "$1" "%i %T" | grep -oP '\d+(?= RUNNING)')"
}

echo "== Prepare on the login node"
"${run[@]}" --target prepare
phasepoint run broken "$@" --target prepare -- false

echo "== A killed run leaves its job in the queue, and the next run cancels it"
scontrol update PartitionName=main State=DOWN
setsid "${run[@]}" "${on_slurm[@]}" --target vectors.npz &
pipeline=$!
await profile_jobs_are PENDING
kill -KILL -- "-$pipeline"
"${run[@]}" "${on_slurm[@]}" --snakemake=--retries=0 --target vectors.npz 2> stopped.log &
pipeline=$!
await profile_jobs_are "CANCELLED PENDING"
scontrol update PartitionName=main State=UP

echo "== Without retries, a cancelled job stops the run and leaves no result"
cancel_half_way profile "starting mdrun"
if wait "$pipeline"; then fail "a cancelled run exited 0"; fi
[[ ! -e $results/profile && ! -e $results/vectors.npz ]] || fail "a partial profile was kept"

echo "== The same command resumes"
"${run[@]}" "${on_slurm[@]}" --target vectors.npz

echo "== With retries, a cancelled job is submitted again"
"${run[@]}" "${on_slurm[@]}" &
pipeline=$!
cancel_half_way time GROMACS
wait "$pipeline"

echo "== A program that fails by itself is not"
if phasepoint run broken "$@" "${on_slurm[@]}" -- false; then fail "a failed run exited 0"; fi
[[ $(jobs_of survey %T) == FAILED ]] || fail "a hopeless job was tried again"

echo "== mpirun gets the node's cores, and the login node's do not count"
OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 taskset -c 0 phasepoint run ranks "$@" \
    "${on_slurm[@]}" --launcher "mpirun -np 2" --target survey.json -- printenv OMP_NUM_THREADS
[[ $(xargs < results/ranks/logs/survey.output) == "$(nproc) $(nproc)" ]] || fail "wrong ranks"
taskset -c 0 phasepoint run ranks "$@" --target survey.json

squeue --states=all --sort=i --format="%.3i %.9T %.5M %.8l %.4C %.7m %.13h %k"
[[ -s $results/report.html ]] || fail "there is no report"
profile_jobs_are "CANCELLED CANCELLED COMPLETED" || fail "the finished profile was repeated"
[[ $(jobs_of time %T) == "CANCELLED COMPLETED COMPLETED" ]] || fail "time was not retried once"
[[ $(jobs_of time %m) == *32000M* ]] || fail "the retry did not ask for more memory"
[[ $(jobs_of time %h) == "NO NO NO" ]] || fail "timing jobs could share their node"
[[ -z $(jobs_of build_backend %i)$(jobs_of gromacs_input %i) ]] || fail "prepare left work undone"
[[ -z $(find results -name '.partial-*') ]] || fail "a cancelled job's files remain"
echo "passed in $SECONDS s"
