$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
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
