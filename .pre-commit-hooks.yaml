- id: skillpact
  name: Check Agent Skills against their contracts
  description: Validates every skill, its hashes and its signatures. It runs none of their code.
  language: python
  entry: skillpact check --no-tests
  # A change to any file of a skill can make its hashes stale, and a deleted one is not passed.
  pass_filenames: false
  always_run: true
