$schema: https://json-schema.org/draft/2020-12/schema
# `--config` hands nested values over as text, so numbers and truth values may be text too.
type: object
properties:
  machine:
    type: object
    additionalProperties: false
    properties:
      gpu:
        description: Give a GPU's number, `auto` for GPU 0 if there is one, or `none`.
        anyOf:
          - {type: integer, minimum: 0}
          - {type: string, pattern: "^(auto|none|[0-9]+)$"}
      tune:
        description: Say true to turn turbo off and select the performance governor while timing.
        enum: [true, false, "true", "false"]
      transfer_flags:
        description: Give a list of flags for `phasepoint transfers`, such as --benchmark_filter=Pinned.
        type: array
        items: {type: string, pattern: "^--"}
