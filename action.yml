name: astbox verify
description: Build a sandbox on the runner, prove it, and fail the job if it misses its target.
branding: {icon: shield, color: blue}

inputs:
  profile:
    description: A profile's name or file. Without one, it is `default`.
    default: ""
  target:
    description: The levels to build and prove, as in `L3:4`. Other layers keep the profile's levels.
    default: ""
  baseline:
    description: An earlier JSON report. The job fails if the sandbox is weaker or wider than it was.
    default: ""
  options:
    description: More options for `astbox verify`, one a line, as `--allow example.com`. No shell reads them.
    default: ""
  working-directory:
    description: The workspace, which the paths above are relative to.
    default: "."
  install:
    description: Whether to build astbox and put it on the PATH. With `false`, it must be there already.
    default: "true"

outputs:
  fingerprint:
    description: The measured fingerprint.
    value: ${{ steps.verify.outputs.fingerprint }}
  reports:
    description: A folder that holds report.json, junit.xml, summary.md and card.html.
    value: ${{ steps.verify.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Build astbox
      if: inputs.install != 'false'
      shell: bash
      run: |
        [ -x "$RUNNER_TEMP/astbox/bin/astbox" ] ||
          "$GITHUB_ACTION_PATH/scripts/ci-install" "$RUNNER_TEMP/astbox"
        echo "$RUNNER_TEMP/astbox/bin" >>"$GITHUB_PATH"

    - name: Verify the sandbox
      id: verify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs reach the script as variables, so none can become a command.
      env:
        PROFILE: ${{ inputs.profile }}
        TARGET: ${{ inputs.target }}
        BASELINE: ${{ inputs.baseline }}
        OPTIONS: ${{ inputs.options }}
      run: |
        words=()
        [ -z "$PROFILE" ] || words+=("--profile=$PROFILE")
        [ -z "$TARGET" ] || words+=("--target=$TARGET")
        [ -z "$BASELINE" ] || words+=("--baseline=$BASELINE")
        while read -r option value; do
          [ -z "$option" ] || words+=("$option" ${value:+"$value"})
        done <<<"$OPTIONS"

        # A card quotes the workspace's file names, which the runner must not take for commands.
        reports=$(mktemp -d "$RUNNER_TEMP/astbox-XXXXXXXX")
        token=$(cat /proc/sys/kernel/random/uuid)
        status=0
        echo "::stop-commands::$token"
        "$GITHUB_ACTION_PATH/scripts/ci-verify" "$reports" "${words[@]}" 2>&1 || status=$?
        echo "::$token::"

        echo "reports=$reports" >>"$GITHUB_OUTPUT"
        if [ -s "$reports/summary.md" ]; then
          cat "$reports/summary.md" >>"$GITHUB_STEP_SUMMARY"
          sed -n 's/^  "fingerprint": "\(.*\)",$/fingerprint=\1/p' "$reports/report.json" >>"$GITHUB_OUTPUT"
        fi
        exit "$status"
