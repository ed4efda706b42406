name: Self-test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  passes:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: author
        run: echo "key=$(cat fixtures/author.pub)" >> "$GITHUB_OUTPUT"

      - name: A signed skill reaches L3
        id: signed
        uses: ./
        with:
          path: fixtures/skills/csv-summary
          min-level: L3
          trusted-key: ${{ steps.author.outputs.key }}

      - name: A contract that is kept elsewhere reaches L2
        id: elsewhere
        uses: ./
        with:
          path: fixtures/third-party/word-count
          contract: fixtures/third-party/word-count.contract.json
          min-level: L2

      - name: A folder of skills passes at its lowest level
        id: folder
        uses: ./
        with:
          path: fixtures/skills

      - name: The outputs are right, and the workspace is as it was
        env:
          LEVELS: ${{ steps.signed.outputs.level }} ${{ steps.elsewhere.outputs.level }} ${{ steps.folder.outputs.level }}
          NODE_SKILL: ${{ fromJSON(steps.folder.outputs.skills)['fixtures/skills/json-tidy'] }}
          ERROR_CLASS: ${{ fromJSON(steps.signed.outputs.declares).error_classes.NO_SUCH_FILE }}
          FIRST_REPORT: ${{ steps.signed.outputs.report }}
        run: |
          test "$LEVELS" = "L3-signed L2-tested L1-declared"
          test "$NODE_SKILL $ERROR_CLASS" = "L2-tested input"
          test "$FIRST_REPORT" = "$RUNNER_TEMP/skillpact-report.json"
          grep -q L3-signed "$FIRST_REPORT"
          test -z "$(git status --porcelain --ignored)"

  fails:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: An undeclared write
        id: undeclared
        continue-on-error: true
        uses: ./
        with:
          path: fixtures/broken/undeclared-write

      - name: A file that changed after signing
        id: changed
        continue-on-error: true
        uses: ./
        with:
          path: fixtures/broken/changed-after-signing

      - name: A signer that nobody trusts
        id: untrusted
        continue-on-error: true
        uses: ./
        with:
          path: fixtures/skills/csv-summary
          min-level: L3

      - name: A bad input
        id: input
        continue-on-error: true
        uses: ./
        with:
          run-tests: "yes"

      - name: Each of them failed, and said at which level
        env:
          UNDECLARED: ${{ steps.undeclared.outcome }} ${{ steps.undeclared.outputs.level }}
          CHANGED: ${{ steps.changed.outcome }} ${{ steps.changed.outputs.level }}
          UNTRUSTED: ${{ steps.untrusted.outcome }} ${{ steps.untrusted.outputs.level }}
          INPUT: ${{ steps.input.outcome }} ${{ steps.input.outputs.level }}
        run: |
          test "$UNDECLARED" = "failure L1-declared"
          test "$CHANGED" = "failure none"
          test "$UNTRUSTED" = "failure L2-tested"
          test "$INPUT" = "failure none"
