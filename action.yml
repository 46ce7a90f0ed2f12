name: benchhouse
description: Measure a change against its base on this runner, and fail if it is slower.

inputs:
  command:
    description: The benchmark command. It is split into words at spaces and quotes, with no shell.
    required: true
  build:
    description: A shell command that builds a side. It runs once in each side's folder.
    default: ""
  base:
    description: The git ref to compare with. The default is the commit that the change builds on.
    default: ""
  options:
    description: Further options of `benchhouse ab`, such as `--max-time 600`.
    default: ""
  working-directory:
    description: The folder of the checkout in which the commands run.
    default: .
  name:
    description: The title of this check's comment. Give each job of a matrix its own.
    default: ""
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  token:
    description: The token that fetches the base and writes the comment.
    default: ${{ github.token }}
  python:
    description: The Python, 3.11 or newer, that benchhouse runs on.
    default: python3

outputs:
  report:
    description: The folder that holds check.md, check.xml and check.json.
    value: ${{ steps.install.outputs.folder }}/report

runs:
  using: composite
  steps:
    # A virtual environment of its own leaves the packages that are measured as they are.
    - name: Install benchhouse
      id: install
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/benchhouse-XXXXXX")
        echo "folder=$folder" >> "$GITHUB_OUTPUT"
        "$INPUT_PYTHON" -I -m venv "$folder/venv"
        "$folder/venv/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Fetch the base
      id: base
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BENCHHOUSE_ACTION: ${{ steps.install.outputs.folder }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: |
        "$BENCHHOUSE_ACTION/venv/bin/python" -I "$GITHUB_ACTION_PATH/tools/action.py" fetch

    # This step runs the change's code, so it is not given the token.
    - name: Measure both sides
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BENCHHOUSE_ACTION: ${{ steps.install.outputs.folder }}
        INPUT_BASE: ${{ steps.base.outputs.commit }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: |
        exec "$BENCHHOUSE_ACTION/venv/bin/python" -I "$GITHUB_ACTION_PATH/tools/action.py" measure

    - name: Report
      if: ${{ !cancelled() }}
      shell: bash
      env:
        BENCHHOUSE_ACTION: ${{ steps.install.outputs.folder }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: |
        "$INPUT_PYTHON" -I "$GITHUB_ACTION_PATH/tools/action.py" report
