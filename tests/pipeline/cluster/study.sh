#!/usr/bin/env bash
# Compare designs through a real Slurm, then add a design and a region, and check which jobs ran.
# Usage, as root, with phasepoint[slurm] on the PATH: study.sh [CONFIG with tools_dir or tools]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tools=$(realpath "${1:-/dev/null}")
cd "$(mktemp -d)"
echo "working in $PWD"
# shellcheck source=tests/pipeline/cluster/loopback_slurm.sh
source "$here/loopback_slurm.sh" "$PWD/cluster"

seq 100000 > numbers.txt
cat "$tools" - > study.yaml << END
designs:
  small: {simulator: model, l2: {size: 64KiB, ways: 8}}
  large: {simulator: model, l2: {size: 1MiB, ways: 8}}
END

# There is no accounting database for sacct to ask.
study() {
    phasepoint run gzip --configfile study.yaml --target designs --regions "$1" --slurm \
        --snakemake=--slurm-{status-command=squeue,init-seconds-before-status-checks=2} \
        -- gzip --stdout numbers.txt
}

expect_jobs() {
    local ran
    ran=$(squeue --noheader --states=COMPLETED --format=%k | grep -c "^rule_$1_" || true)
    if ((ran != $2)); then
        echo "FAILED: $ran jobs of $1, not $2" >&2
        exit 1
    fi
}

echo "== Each design and region is a job"
study 3
expect_jobs simulate 6

echo "== A new design and one more region run only what is missing"
echo "  middle: {simulator: model, l2: {size: 256KiB, ways: 8}}" >> study.yaml
study 4
expect_jobs simulate 12
expect_jobs profile_for_designs 1
[[ -s results/gzip/designs.html ]]
echo "passed in $SECONDS s"
