# A job to extend. Its image needs paddock, the agent, git and bash.
.paddock:
  variables:
    GIT_DEPTH: "0"
    PADDOCK_AGENT: claude
  script:
    - |
      export PADDOCK_BASE="${PADDOCK_BASE:-${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}}"
      paddock=$(command -v paddock) || { echo "paddock is not on PATH. Install it in the image." >&2; exit 125; }
      results=$(mktemp -d)
      status=0
      "$(dirname "$(readlink -f "$paddock")")/../share/paddock/ci/run-agent" "$results" || status=$?
      # Artifacts must be in the checkout, where the agent may have left a link or a report of its own.
      published=$CI_PROJECT_DIR/paddock-results
      [ -L "$published" ] || [ ! -d "$published" ] || chmod -R u+rwX "$published"
      rm -rf "$published"
      chmod 755 "$results"
      mv "$results" "$published"
      [ "$status" = 0 ] || exit "$status"
  artifacts:
    when: always
    paths:
      - paddock-results/
