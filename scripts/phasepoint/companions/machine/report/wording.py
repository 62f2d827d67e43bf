"""Readers' names for the benchmarks and sweeps."""

_COPY = "cudaMemcpyAsync_"

# Each panel of bandwidth curves, and the benchmarks on it.
PANELS = {
    "Host to GPU": {
        _COPY + "PinnedToGPU": "pinned",
        _COPY + "HostToGPU": "pageable",
        _COPY + "WCToGPU": "write-combined",
        "ZeroCopy_HostToGPU": "zero-copy",
        _COPY + "PinnedToGPU_flush": "pinned, flushed",
        _COPY + "HostToGPU_flush": "pageable, flushed",
    },
    "GPU to host": {
        _COPY + "GPUToPinned": "pinned",
        _COPY + "GPUToHost": "pageable",
        _COPY + "GPUToWC": "write-combined",
        "ZeroCopy_GPUToHost": "zero-copy",
        _COPY + "GPUToPinned_flush": "pinned, flushed",
        _COPY + "GPUToHost_flush": "pageable, flushed",
    },
    "Both ways at once": {
        _COPY + "Duplex_Pinned": "pinned",
        _COPY + "Duplex_Host": "pageable",
        _COPY + "Duplex_GPUGPUPeer": "peer copy",
    },
    "Unified memory": {
        "UM_Prefetch_HostToGPU": "prefetch to GPU",
        "UM_Prefetch_GPUToHost": "prefetch to host",
        "UM_Demand_HostToGPU": "GPU faults",
        "UM_Demand_GPUToHost": "host faults",
        "UM_Demand_GPUToHostMt": "host faults, all threads",
    },
    "GPU to GPU": {
        _COPY + "GPUToGPU": "copy",
        _COPY + "GPUToGPUPeer": "peer copy",
        "ZeroCopy_GPUToGPU": "zero-copy",
    },
}

OVERHEADS = {
    "cudart_kernel": "Launch an empty kernel",
    "cudart_kernel_sync": "Launch an empty kernel and wait for it",
    "cudaDeviceSynchronize": "Synchronise an idle GPU",
    "cudaStreamSynchronize": "Synchronise an idle stream",
    "cudart_cudaGraphLaunch_kernel": "Launch a {}-kernel graph",
    "cudart_cudaGraphInstantiate_kernel": "Instantiate a {}-kernel graph",
    "UM_Latency_HostToGPU": "Unified memory: one fault on the GPU",
    "UM_Latency_GPUToHost": "Unified memory: one fault on the host",
}

FINDINGS = {
    "size": "Size",
    "segment_size": "Segment",
    "line_size": "Line",
    "fetch_size": "Fetch",
    "sector_size": "Sector",
    "copies": "Copies",
}

SWEEPS = {
    "size": "Size",
    "segment_size": "Segment size",
    "line_size": "Line size",
    "fetch_size": "Fetch size",
    "sector_size": "Sector size",
    "warps": "Copies per SM",
    "sharing": "Which caches are one",
    "bandwidth": "Bandwidth of the whole GPU",
}
