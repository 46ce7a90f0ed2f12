# Copy to .github/workflows/, with benchmark-comment.yml. docs/ci.md explains both.
name: Benchmarks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  actions: read

env:
  SELECT: "*" # the benchmarks that this run must report; narrow it where you run a subset

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        gpu: [a100, h100]
    runs-on: [self-hosted, "${{ matrix.gpu }}"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Run the benchmarks
        run: ./run-benchmarks.sh "results/${{ matrix.gpu }}" # your own command
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.gpu }}
          path: results/
          overwrite: true # a retry replaces the earlier attempt

  check:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 50 # lets the check find a baseline past commits that have no run
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install benchhouse
        run: pip install ./third_party/benchhouse # change this to where you keep benchhouse

      # Warehouses merge when unpacked into one folder. Taking the newest three keeps the runs
      # of pushes that overlapped. A fork can choose any artifact and branch name, so this also
      # checks which repository the artifact came from.
      - name: Restore the warehouse
        env:
          GH_TOKEN: ${{ github.token }}
          MAIN: ${{ github.event.repository.default_branch }}
        run: |
          artifacts="repos/$GITHUB_REPOSITORY/actions/artifacts"
          ids=$(gh api "$artifacts?name=bench-warehouse&per_page=100" --jq '
            [.artifacts[] | select(
              (.expired | not)
              and .workflow_run.head_branch == env.MAIN
              and .workflow_run.head_repository_id == .workflow_run.repository_id
            )] | sort_by(.created_at) | .[-3:][].id')
          for id in $ids; do
            gh api "$artifacts/$id/zip" > "$RUNNER_TEMP/warehouse.zip"
            unzip -q -o "$RUNNER_TEMP/warehouse.zip" -d bench-warehouse
          done

      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          path: results/
          merge-multiple: true
      - name: Ingest
        id: ingest
        run: bench-ingest results/ --ci --path-pattern '{machine}/**'
      - name: Check
        if: ${{ !cancelled() && steps.ingest.outcome != 'skipped' }}
        run: >-
          benchhouse check --ci --select "$SELECT" --fail-on missing
          --markdown report/check.md --junit report/check.xml
      - name: Fail if a shard crashed or a file was rejected
        if: ${{ !cancelled() && (needs.measure.result != 'success' || steps.ingest.outcome == 'failure') }}
        run: |
          if [ -f report/check.md ]; then
            sed -i '2i **A shard crashed or a result file was rejected; see the log.**' report/check.md
          fi
          exit 1

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: benchmark-report
          path: report/
          overwrite: true

      # These steps also run after a failed check, because a merged regression is part of history.
      - name: Compact
        id: compact
        if: ${{ !cancelled() && github.event_name == 'push' && steps.ingest.outcome != 'skipped' }}
        run: benchhouse compact
      - name: Keep the warehouse
        uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.compact.outcome == 'success' }}
        with:
          name: bench-warehouse
          path: bench-warehouse/
          retention-days: 90
          overwrite: true
