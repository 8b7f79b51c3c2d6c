name: paddock
description: Run a coding agent in a strict sandbox, under the base branch's policy, and gate what it changed

inputs:
  agent:
    description: claude or codex
    default: claude
  prompt:
    description: What the agent is to do
    required: true
  base:
    description: The branch that gives the policy, and that the gate compares with
    default: ${{ github.base_ref || github.event.repository.default_branch }}
  role:
    description: A role of the policy
  posture:
    description: allow, ask or deny, in place of the policy's
  timeout:
    description: How long the agent may run, such as 30m, in place of the policy's
  accept:
    description: What the change under review may alter and the agent may not, one a line. Either dependencies, or a protected path
  unprotect:
    description: Protected paths that the change and the agent may both alter, one a line
  agent-args:
    description: More arguments for the agent, one a line
  artifact:
    description: The name under which the results are uploaded, or empty for no upload
    default: paddock-results

outputs:
  results:
    description: The folder that holds report.json, turn.json, gate.json and changes.txt
    value: ${{ steps.run.outputs.results }}
  exit-code:
    description: 0, or 123 for the gate, 124 for a timeout, 125 for a refusal, or the agent's failure
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: run
      name: Run the agent and the gate
      shell: bash
      env:
        PADDOCK_AGENT: ${{ inputs.agent }}
        PADDOCK_PROMPT: ${{ inputs.prompt }}
        PADDOCK_BASE: ${{ inputs.base }}
        PADDOCK_ROLE: ${{ inputs.role }}
        PADDOCK_POSTURE: ${{ inputs.posture }}
        PADDOCK_TIMEOUT: ${{ inputs.timeout }}
        PADDOCK_ACCEPT: ${{ inputs.accept }}
        PADDOCK_UNPROTECT: ${{ inputs.unprotect }}
        PADDOCK_AGENT_ARGS: ${{ inputs.agent-args }}
      run: |
        results=$(mktemp -d "$RUNNER_TEMP/paddock.XXXXXX")
        echo "results=$results" >>"$GITHUB_OUTPUT"
        touch "$results"/{report.json,turn.json,gate.json,changes.txt,refusal.txt}

        # The runner obeys workflow commands in the log, which the sandbox writes to.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        status=0
        "$GITHUB_ACTION_PATH/../run-agent" "$results" 2>&1 || status=$?
        printf '\n::%s::\n' "$token"
        echo "exit-code=$status" >>"$GITHUB_OUTPUT"

        jq --null-input --raw-output --from-file "$GITHUB_ACTION_PATH/summary.jq" \
          --arg status "$status" --rawfile refusal "$results/refusal.txt" --rawfile changes "$results/changes.txt" \
          --slurpfile report "$results/report.json" --slurpfile turn "$results/turn.json" \
          --slurpfile gate "$results/gate.json" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"

    - name: Upload the results
      if: always() && inputs.artifact != '' && steps.run.outputs.results != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.results }}
