# Posts the report as one comment, updated on each push. A fork's own workflow may not write
# comments, so this runs afterwards, from the default branch. It never runs the fork's code.
name: Benchmark comment

on:
  workflow_run:
    workflows: [Benchmarks]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

concurrency:
  group: benchmark-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v5
        continue-on-error: true
        with:
          name: benchmark-report
          path: report/
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post or update the comment
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
          HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
          MARKER: <!-- benchhouse check -->
        run: |
          repo="repos/$GITHUB_REPOSITORY"
          # Find the pull request from the event, because a fork controls the artifact. If a newer
          # commit has been pushed since, nothing matches and nothing is posted.
          number=$(gh api --method GET "$repo/pulls" -f head="$HEAD" -f state=open \
            --jq 'map(select(.head.sha == env.HEAD_SHA))[0].number // empty')
          [ -n "$number" ] || exit 0
          # Without a report, still replace the comment, so that an old verdict does not remain.
          if [ ! -f report/check.md ]; then
            mkdir -p report
            printf '%s\nThe benchmark check gave no report.\n' "$MARKER" > report/check.md
          fi
          ids=$(gh api --paginate "$repo/issues/$number/comments" --jq '.[]
            | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))).id')
          if [ -n "$ids" ]; then
            gh api --method PATCH "$repo/issues/comments/${ids%%$'\n'*}" -F body=@report/check.md
          else
            gh api --method POST "$repo/issues/$number/comments" -F body=@report/check.md
          fi
