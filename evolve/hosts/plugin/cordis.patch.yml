- insert:
    - id: evolve
      name: evolve-memory
