$schema: https://json-schema.org/draft/2020-12/schema
type: object
properties:
  ports:
    type: object
    additionalProperties: false
    properties:
      check: {type: array, items: {type: string}, description: List the names of ports.}
      install:
        description: List the toolchains to install from conda-forge.
        type: array
        items: {enum: [compiler, nvcc, dpcpp]}
      sycl_device:
        description: Give auto, or a device such as opencl:cpu, level_zero:0 or cuda:0.
        type: string
        pattern: ^(auto|\S+:\S+)$
      outputs_from: {type: array, items: {type: string}, description: List folders.}
      runs: {type: integer, minimum: 1, maximum: 10000}
      programs:
        type: object
        propertyNames:
          description: Name a port with letters, digits, - and _.
          type: string
          pattern: ^[A-Za-z0-9][\w-]*$
        additionalProperties: {$ref: "#/$defs/port"}

$defs:
  files: {type: [string, array], items: {type: string}, minLength: 1, minItems: 1}
  words: {type: [string, array], items: {type: [string, number]}}
  tolerance: {type: number, minimum: 0, description: "Write it with a point, as 1.0e-6."}
  port:
    type: object
    additionalProperties: false
    required: [cpp]
    properties:
      description: {type: string}
      cpp: {$ref: "#/$defs/files"}
      cuda: {$ref: "#/$defs/files"}
      sycl: {$ref: "#/$defs/files"}
      headers: {$ref: "#/$defs/files"}
      flags:
        type: object
        additionalProperties: false
        properties:
          cpp: {$ref: "#/$defs/words"}
          cuda: {$ref: "#/$defs/words"}
          sycl: {$ref: "#/$defs/words"}
      arguments: {$ref: "#/$defs/words"}
      inputs: {type: array, items: {type: string}, description: List files.}
      mode: {enum: [auto, array, audio]}
      atol: {$ref: "#/$defs/tolerance"}
      rtol: {$ref: "#/$defs/tolerance"}
      max_ulp: {type: integer, minimum: 0}
      threshold_dbfs: {type: number, maximum: 0}
      dtype:
        enum: [float16, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64]
      suffix: {type: string, pattern: '^\.?\w+$'}
      ignore: {type: array, items: {type: string, format: regex}}
      report_regex: {type: string, format: regex}
      report_unit: {enum: [s, ms, us, ns]}
      timeout: {type: number, exclusiveMinimum: 0, description: It is in seconds.}
