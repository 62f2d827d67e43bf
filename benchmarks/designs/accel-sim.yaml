# Two of Accel-Sim's own GPUs. Run in a folder that holds, or links to, accel-sim-framework.
designs:
  v100:
    simulator: accel-sim
    binary: accel-sim-framework/gpu-simulator/bin/release/accel-sim.out
    arguments: [
      -config, accel-sim-framework/gpu-simulator/gpgpu-sim/configs/tested-cfgs/SM7_QV100/gpgpusim.config,
      -config, accel-sim-framework/gpu-simulator/configs/tested-cfgs/SM7_QV100/trace.config,
    ]
  rtx2060:
    simulator: accel-sim
    binary: accel-sim-framework/gpu-simulator/bin/release/accel-sim.out
    arguments: [
      -config, accel-sim-framework/gpu-simulator/gpgpu-sim/configs/tested-cfgs/SM75_RTX2060/gpgpusim.config,
      -config, accel-sim-framework/gpu-simulator/configs/tested-cfgs/SM75_RTX2060/trace.config,
    ]
