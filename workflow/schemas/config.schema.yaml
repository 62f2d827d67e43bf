$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  workloads:
    type: object
    additionalProperties: {$ref: "#/$defs/workload"}
  select: {$ref: "#/$defs/select"}
  timing: {$ref: "#/$defs/timing"}
  ncu:
    type: object
    additionalProperties: false
    properties:
      metrics: {type: array, minItems: 1, items: {type: string, pattern: '^[\w.]+$'}}
      clock_control: {enum: [none, base]}
  tools_dir: {type: string, minLength: 1}
  tools:
    type: object
    additionalProperties:
      description: Give an installation's prefix, or a list of prefixes.
      type: [string, array]
      items: {type: string}
  machine: {type: object}
  ports: {type: object}
  optimize: {type: object}

$defs:
  words:
    description: Give a command as one string or a list of words.
    type: [string, array]
    items: {type: [string, number], description: Put this word in quotes.}
  select:
    type: object
    additionalProperties: false
    properties:
      regions: {type: integer, minimum: 1}
      seed: {type: integer, minimum: 0}
      method: {enum: [default, simpoint, xpupoint, random]}
      target_error: {type: number, exclusiveMinimum: 0, description: It is a percentage.}
      region_slices: {type: integer, minimum: 1}
  timing:
    type: object
    additionalProperties: false
    properties:
      pilots: {type: integer, minimum: 0, maximum: 100}
      runs: {type: integer, minimum: 1, maximum: 100}
      baselines: {type: integer, minimum: 0, maximum: 100}
  written_file:
    description: Give the file's name, or a glob, inside the folder {output}.
    type: string
    pattern: '^(?![/{]|\.\.?(/|$))(?!.*(/\.\.|\*\*)).+$'
  profiler:
    description: Give the profiler's command, and the file that it writes for cpu, gpu or both.
    type: object
    additionalProperties: false
    required: [command]
    anyOf: [{required: [cpu]}, {required: [gpu]}]
    properties:
      command: {$ref: "#/$defs/words"}
      cpu: {$ref: "#/$defs/written_file"}
      gpu: {$ref: "#/$defs/written_file"}
  workload:
    type: object
    additionalProperties: false
    properties:
      description: {type: string}
      command: {$ref: "#/$defs/words"}
      launcher: {$ref: "#/$defs/words"}
      environment:
        type: object
        additionalProperties: {type: [string, number], description: Put this value in quotes.}
      inputs: {type: array, items: {type: string}, description: List files or folders.}
      directory: {type: string, minLength: 1}
      scratch: {type: boolean}
      threads: {type: integer, minimum: 1}
      markers: {enum: [auto, cuda, opencl, sycl, openmp, mpi, user, none]}
      interval:
        description: It is a number of instructions; write it in digits.
        type: integer
        minimum: 1000
      cpu_profiler: {enum: [valgrind, pin, command, none]}
      profiler: {$ref: "#/$defs/profiler"}
      gpu_profiler: {enum: [cupti, nvbit]}
      gpu_counts: {enum: [instructions, branches]}
      window:
        description: Give auto, all, or a mapping with begin, end or nvtx.
        type: [string, object]
        pattern: ^(auto|all)$
        additionalProperties: false
        properties:
          begin: {type: string}
          end: {type: string}
          nvtx: {type: string, minLength: 1}
      timeout: {type: number, exclusiveMinimum: 0, description: It is in seconds.}
      reported_time: {type: string, format: regex}
      select: {$ref: "#/$defs/select"}
      timing: {$ref: "#/$defs/timing"}
