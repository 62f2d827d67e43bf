$schema: https://json-schema.org/draft/2020-12/schema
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
          - enum: [auto, none]
      tune:
        description: Say true to turn turbo off and select the performance governor while timing.
        type: boolean
      transfer_flags:
        description: Give a list of flags for `phasepoint transfers`, such as --benchmark_filter=Pinned.
        type: array
        items: {type: string, pattern: "^--"}
