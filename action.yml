name: midflight
description: Upgrade a Helm chart under load on kind, and post the verdict as the job's summary.

inputs:
  args:
    description: The arguments of `midflight run`. Quotes group words, and nothing is expanded.
    required: true
  out:
    description: The run directory.
    default: midflight-run
  binary:
    description: The path of a midflight to run. The default is one on the PATH, or else one built from this action.
    default: ""
  comment:
    description: With true, also keep the summary in one comment on the pull request. The job then needs to write pull-requests.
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
    - id: find
      shell: bash
      env:
        INPUT_BINARY: ${{ inputs.binary }}
      run: '"$GITHUB_ACTION_PATH/scripts/action-binary" find >>"$GITHUB_OUTPUT"'
    - id: cache
      if: steps.find.outputs.key != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.find.outputs.path }}
        key: ${{ steps.find.outputs.key }}
    - if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action-binary" build'
    # It is saved now, since a job that fails saves no cache at its end.
    - if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.find.outputs.path }}
        key: ${{ steps.find.outputs.key }}
    - id: run
      shell: bash
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ inputs.comment == 'true' && github.event.pull_request.number || '' }}
        BINARY: ${{ steps.find.outputs.path }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" "$BINARY"
