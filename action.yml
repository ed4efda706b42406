name: SkillPact verifier
description: Checks that Agent Skills do only what their contracts say, and who vouches for them.
branding:
  icon: shield
  color: green

inputs:
  path:
    description: Folders, globs or archives, one on each line. Every skill below them is checked.
    default: .
  exclude:
    description: Globs, one on each line. Skills below a match are left out.
  contract:
    description: The contract of a single skill, where it is not skill.contract.json in its folder.
  min-level:
    description: L1, L2 or L3. Left out, it is L1, and every test that is not skipped must pass.
  instructions-min-level:
    description: The level for skills that have no code. Left out, it is min-level.
  ignore:
    description: Codes of warnings to leave out, one on each line, each with an optional glob.
  accept-label:
    description: The label with which a maintainer accepts the widenings of a pull request.
  comment:
    description: Keeps the verdict and the widenings in one comment on the pull request.
    default: "false"
  trusted-key:
    description: The signers whose signature as author gives L3, separated by whitespace.
  require-signature:
    description: Fails a skill unless an author in trusted-key has signed its files, at any level.
    default: "false"
  trust-config:
    description: The client trust configuration of a Sigstore instance of your own.
  fail-on-widen:
    description: Fails a pull request after which a skill may do more than before.
    default: "false"
  policy:
    description: A policy file. Fails what it denies. A pull request is held to the base's copy.
  allow-uncontracted:
    description: Admits skills that have no contract. Their SKILL.md is still checked.
    default: "false"
  changed-only:
    description: Checks only the skills that the change touches, and those that require them.
    default: "false"
  run-tests:
    description: Whether to run the contracts' tests. Without them the level stops at L1.
    default: "true"
  audit:
    description: What an undeclared read, write or network attempt does (fail, warn or off).
    default: fail
  check-idempotent:
    description: Also repeats the cases of idempotent capabilities, and reports differences.
    default: "false"
  pass-env:
    description: Names of this step's variables that the cases which ask for them may have.
  install:
    description: Installs the PyPI and npm packages that each skill needs and the job lacks.
    default: "true"
  allow-local:
    description: Lets network cases that declare @local reach private and loopback addresses.
    default: "false"
  allow-fork-network:
    description: Runs network cases for a fork's pull request too.
    default: "false"
  skills-path:
    description: More folders in which to look for required skills, one on each line.
  python-version:
    description: A Python to put first on the tests' PATH. Left out, they get the job's python3.
  jobs:
    description: How many commands run at a time. Left out, one for each processor.
  shard:
    description: I/N checks only the I-th of N parts of the skills.
  merge:
    description: The shards' reports, or a folder of them. Joins them instead of checking.
  archive:
    description: Hashes and archives each skill, and tests those archives. Code must reach L2.
    default: "false"
  archive-format:
    description: tar.gz, zip or skill. Left out, it is tar.gz.
  sign:
    description: With sigstore, also signs the archives as this workflow. Needs id-token write.
  archive-digest:
    description: The digest of the archives in path, which another job tested. No skill code runs.
  traces:
    description: Recorded traces of an agent (files, folders or globs), graded after the check.
  spec:
    description: The spec that the traces are graded against, or the instruction file beside it.
  threshold:
    description: The share of required steps, from 0 to 1, that a trace needs. Left out, the spec's.
  traces-only:
    description: Grades the traces, and checks no skill.
    default: "false"
  fix-apparmor:
    description: >-
      Whether an AppArmor profile for bubblewrap may be loaded where it is needed. It lasts until
      the next boot, so auto allows it on GitHub's own runners only.
    default: auto
  token:
    description: Fetches the base of a change, and serves comment and accept-label. No test sees it.
    default: ${{ github.token }}

outputs:
  level:
    description: The lowest level among the skills (none, L1-declared, L2-tested or L3-signed).
    value: ${{ steps.check.outputs.level || 'none' }}
  skills:
    description: A JSON object with the level of each skill, by its path.
    value: ${{ steps.check.outputs.skills || '{}' }}
  declares:
    description: For a single skill, a JSON digest of its x.runtime declarations.
    value: ${{ steps.check.outputs.declares }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.check.outputs.report }}
  widened:
    description: Whether a skill may do more than at the base (true or false). Empty without a base.
    value: ${{ steps.check.outputs.widened }}
  sarif:
    description: The path of the report as SARIF.
    value: ${{ steps.check.outputs.sarif }}
  junit:
    description: The path of the report as JUnit XML.
    value: ${{ steps.check.outputs.junit }}
  badge:
    description: The path of an SVG badge with the level.
    value: ${{ steps.check.outputs.badge }}
  patch:
    description: The path of a patch with what adopt and check --fix --widen would change, if anything.
    value: ${{ steps.check.outputs.patch }}
  archive:
    description: The path of a release's archive or, for many skills, of the folder of archives.
    value: ${{ steps.check.outputs.archive }}
  archive-digest:
    description: The SHA-256 digest of that archive or, for many, of their SHA256SUMS.
    value: ${{ steps.check.outputs.archive-digest }}
  signed-contract:
    description: For a release of one skill, the path of its signed contract.
    value: ${{ steps.check.outputs.signed-contract }}
  trusted-key:
    description: What consumers give as trusted-key to accept this signer.
    value: ${{ steps.check.outputs.trusted-key }}
  traces-verdict:
    description: The verdict on the traces (pass, fail or inconclusive).
    value: ${{ steps.check.outputs.traces-verdict }}
  traces-report:
    description: The path of the JSON report on the traces.
    value: ${{ steps.check.outputs.traces-report }}

runs:
  using: composite
  steps:
    - id: found
      shell: bash
      run: echo "python=$(bash "$GITHUB_ACTION_PATH/scripts/find-python")" >> "$GITHUB_OUTPUT"

    - id: fallback
      if: steps.found.outputs.python == ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.13"
        update-environment: false

    - id: chosen
      if: inputs.python-version != ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.found.outputs.python || steps.fallback.outputs.python-path }}
        SANDBOX: ${{ inputs.run-tests != 'false' && inputs.merge == '' && inputs.archive-digest == '' && inputs.traces-only != 'true' && '--sandbox' || '' }}
        FIX_APPARMOR: ${{ inputs.fix-apparmor }}
      run: |
        case "$FIX_APPARMOR/${RUNNER_ENVIRONMENT:-}" in true/* | auto/github-hosted) fix=--fix-apparmor=yes ;; *) fix= ;; esac
        python=$(bash "$GITHUB_ACTION_PATH/scripts/run-python" "$PYTHON" "$GITHUB_ACTION_PATH/scripts/install.py" "$RUNNER_TEMP/skillpact-verifier" $SANDBOX $fix)
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: check
      shell: bash
      env:
        SKILLPACT_PYTHON: ${{ steps.install.outputs.python }}
        SKILLPACT_INPUT_TESTS_PYTHON: ${{ steps.chosen.outputs.python-path }}
        SKILLPACT_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
        SKILLPACT_INPUT_PATH: ${{ inputs.path }}
        SKILLPACT_INPUT_EXCLUDE: ${{ inputs.exclude }}
        SKILLPACT_INPUT_CONTRACT: ${{ inputs.contract }}
        SKILLPACT_INPUT_MIN_LEVEL: ${{ inputs.min-level }}
        SKILLPACT_INPUT_INSTRUCTIONS_MIN_LEVEL: ${{ inputs.instructions-min-level }}
        SKILLPACT_INPUT_IGNORE: ${{ inputs.ignore }}
        SKILLPACT_INPUT_ACCEPT_LABEL: ${{ inputs.accept-label }}
        SKILLPACT_INPUT_COMMENT: ${{ inputs.comment }}
        SKILLPACT_INPUT_TRUSTED_KEY: ${{ inputs.trusted-key }}
        SKILLPACT_INPUT_REQUIRE_SIGNATURE: ${{ inputs.require-signature }}
        SKILLPACT_INPUT_ALLOW_UNCONTRACTED: ${{ inputs.allow-uncontracted }}
        SKILLPACT_INPUT_CHANGED_ONLY: ${{ inputs.changed-only }}
        SKILLPACT_INPUT_RUN_TESTS: ${{ inputs.run-tests }}
        SKILLPACT_INPUT_AUDIT: ${{ inputs.audit }}
        SKILLPACT_INPUT_CHECK_IDEMPOTENT: ${{ inputs.check-idempotent }}
        SKILLPACT_INPUT_PASS_ENV: ${{ inputs.pass-env }}
        SKILLPACT_INPUT_INSTALL: ${{ inputs.install }}
        SKILLPACT_INPUT_ALLOW_LOCAL: ${{ inputs.allow-local }}
        SKILLPACT_INPUT_ALLOW_FORK_NETWORK: ${{ inputs.allow-fork-network }}
        SKILLPACT_INPUT_SKILLS_PATH: ${{ inputs.skills-path }}
        SKILLPACT_INPUT_JOBS: ${{ inputs.jobs }}
        SKILLPACT_INPUT_SHARD: ${{ inputs.shard }}
        SKILLPACT_INPUT_MERGE: ${{ inputs.merge }}
        SKILLPACT_INPUT_TRUST_CONFIG: ${{ inputs.trust-config }}
        SKILLPACT_INPUT_FAIL_ON_WIDEN: ${{ inputs.fail-on-widen }}
        SKILLPACT_INPUT_POLICY: ${{ inputs.policy }}
        SKILLPACT_INPUT_ARCHIVE: ${{ inputs.archive }}
        SKILLPACT_INPUT_ARCHIVE_FORMAT: ${{ inputs.archive-format }}
        SKILLPACT_INPUT_SIGN: ${{ inputs.sign }}
        SKILLPACT_INPUT_ARCHIVE_DIGEST: ${{ inputs.archive-digest }}
        SKILLPACT_INPUT_TRACES: ${{ inputs.traces }}
        SKILLPACT_INPUT_SPEC: ${{ inputs.spec }}
        SKILLPACT_INPUT_THRESHOLD: ${{ inputs.threshold }}
        SKILLPACT_INPUT_TRACES_ONLY: ${{ inputs.traces-only }}
        SKILLPACT_INPUT_FIX_APPARMOR: ${{ inputs.fix-apparmor }}
        SKILLPACT_INPUT_TOKEN: ${{ inputs.token }}
      run: exec bash "$GITHUB_ACTION_PATH/scripts/run-python" "$SKILLPACT_PYTHON" -m skillpact.action
