name: midflight
description: Upgrade a Helm chart under load on kind, and post the verdict as the job's summary.

inputs:
  args:
    description: The arguments of `midflight run`. Quotes group words, and nothing is expanded.
    required: true
  out:
    description: The run directory.
    default: midflight-run
  comment:
    description: With true, also post the summary on the pull request. The job then needs to write pull-requests.
    default: "false"
  token:
    description: The token for that comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, fail, inconclusive or bad-input
    value: ${{ steps.run.outputs.verdict }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - shell: bash
      run: go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o bin/midflight ./cmd/midflight
    - id: run
      shell: bash
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ inputs.comment == 'true' && github.event.pull_request.html_url || '' }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" "$GITHUB_ACTION_PATH/bin/midflight"
