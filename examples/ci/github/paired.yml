# Copy to .github/workflows/. It needs no other file and no stored results; see docs/ci.md.
name: Paired benchmarks

on: pull_request

permissions:
  contents: read
  pull-requests: write

# An older push must not replace a newer one's comment.
concurrency:
  group: paired-benchmarks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  benchmarks:
    runs-on: [self-hosted, h100]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: your-org/benchhouse@main # change this to where you keep benchhouse
        with:
          build: make bench
          command: ./bench --benchmark_out={output} --benchmark_filter={filter}
