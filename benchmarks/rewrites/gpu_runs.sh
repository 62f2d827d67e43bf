#!/bin/bash
# Every measurement of the port check and of the rewrites that needs a GPU.
#
# usage: gpu_runs.sh POLYBENCH RODINIA FOLDER [CONFIG.yaml...]
#
# Run it with phasepoint's environment active, and nvcc and compute-sanitizer on PATH. On a host
# without network, a config's `tools` must name the compiler, nvcc and cupti. STEPS picks some of
# "ports sizes kept profile polybench rodinia". What finished stays in FOLDER.
set -uo pipefail
[ $# -ge 3 ] || { sed -n '2,8s/^# \?//p' "$0" >&2; exit 2; }
here=$(dirname "$(realpath "$0")")
polybench=$(realpath -e "$1") && rodinia=$(realpath -e "$2") || exit 2
configs=()
for config in "${@:4}"; do configs+=("$(realpath -e "$config")") || exit 2; done
mkdir -p "$3" && cd "$3" || exit 2

pipeline() {
    python -m snakemake "$1" -s "$here/../../Snakefile" --configfile "$here/relax.yaml" "${configs[@]}"
}
measure() {
    local topology=results/machine/gpu-topology.json
    { [ -f $topology ] || pipeline $topology >&2; } && python "$here/$1" "${@:2}" --topology "$PWD/$topology"
}
ports() { pipeline results/ports/report.html && cat results/ports/SUMMARY.md; }
sizes() {
    local build='nvcc -O3 -arch=native -DSUM_IN_MEMORY {source} -o {program}'
    measure sizes.py "$here/relax.cu" | tee sizes.md &&
        measure sizes.py "$here/relax.cu" --build "$build" | tee sizes-sum-in-memory.md
}
kept() { measure measure.py relax --output kept | tee kept.md; }
polybench() {
    measure measure.py polybench --checkout "$polybench" --at-once 8 --output polybench |
        tee polybench.md
}
rodinia() {
    pipeline .phasepoint/native/cupti >&2 &&
        measure measure.py rodinia --checkout "$rodinia" --at-once 8 --output rodinia \
            --timer .phasepoint/native/cupti/libphasepoint_cupti_timer.so | tee rodinia.md
}
profile() {
    cp "$here/relax.cu" . && nvcc -O3 -arch=native relax.cu -o relax && pipeline results/optimize/relax
}

status=0
for step in ${STEPS:-ports sizes kept profile polybench rodinia}; do
    SECONDS=0
    "$step" || status=1
    echo "$step took $SECONDS s" | tee -a durations.txt
done
exit $status
