$schema: https://json-schema.org/draft/2020-12/schema
type: object
properties:
  optimize:
    type: object
    propertyNames:
      description: Name a program with letters, digits, - and _.
      type: string
      pattern: ^[A-Za-z0-9][\w-]*$
    additionalProperties:
      type: object
      additionalProperties: false
      required: [source, build, run]
      properties:
        source: {type: string, minLength: 1}
        inputs:
          description: List the other files that the build or the run reads.
          type: array
          items: {type: string}
        build: {type: string, pattern: '\{source\}'}
        run: {type: string, pattern: '\{program\}'}
        workload: {type: string, description: Name the workload whose profile to use.}
        options:
          description: Give more options of `phasepoint optimize`, as one string or a list.
          type: [string, array]
          items: {type: [string, number]}
