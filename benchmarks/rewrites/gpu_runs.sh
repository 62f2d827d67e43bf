#!/bin/bash
# Every measurement of the port check and of the rewrites that needs a GPU.
#
# usage: gpu_runs.sh POLYBENCH FOLDER [CONFIG.yaml...]
#
# Run it with phasepoint's environment active, and nvcc and compute-sanitizer on PATH. On a host
# without network, a config's `tools` must name the compiler, nvcc and cupti. STEPS picks some of
# "ports sizes kept profile polybench". What finished stays in FOLDER; the topology is measured once.
set -uo pipefail
[ $# -ge 2 ] || { sed -n '2,8s/^# \?//p' "$0" >&2; exit 2; }
here=$(dirname "$(realpath "$0")")
polybench=$(realpath -e "$1") || exit 2
configs=()
for config in "${@:3}"; do configs+=("$(realpath -e "$config")") || exit 2; done
mkdir -p "$2" && cd "$2" || exit 2

pipeline() {
    python -m snakemake "$1" -s "$here/../../Snakefile" --configfile "$here/relax.yaml" "${configs[@]}"
}
measure() {
    local topology=results/machine/gpu-topology.json
    { [ -f $topology ] || pipeline $topology >&2; } && python "$here/$1" "${@:2}"
}
ports() { pipeline results/ports/report.html && cat results/ports/SUMMARY.md; }
sizes() {
    local build='nvcc -O3 -arch=native -DSUM_IN_MEMORY {source} -o {program}'
    measure sizes.py "$here/relax.cu" | tee sizes.md &&
        measure sizes.py "$here/relax.cu" --build "$build" | tee sizes-sum-in-memory.md
}
kept() { measure measure.py --output kept | tee kept.md; }
polybench() {
    measure measure.py --polybench "$polybench" --at-once 4 --output polybench | tee polybench.md
}
profile() {
    cp "$here/relax.cu" . && nvcc -O3 -arch=native relax.cu -o relax && pipeline results/optimize/relax
}

status=0
for step in ${STEPS:-ports sizes kept profile polybench}; do
    SECONDS=0
    "$step" || status=1
    echo "$step took $SECONDS s" | tee -a durations.txt
done
exit $status
