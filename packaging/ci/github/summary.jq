# Renders a run as a step summary. Whatever the sandbox could have chosen goes through `block`.

# Markdown is not read inside <pre>, and the escaping keeps the text from closing it.
# The cut keeps the whole under GitHub's limit of 1 MiB.
def block($title):
  if . == null or . == "" then empty else
    (if length > 20000 then .[:20000] + "\n(cut; the artifact has the rest)" else . end)
    | explode
    | map(if (. < 32 and . != 9 and . != 10) or (. >= 127 and . < 160) or (. >= 8234 and . <= 8238) or (. >= 8294 and . <= 8297) then 65533 else . end)
    | "### \($title)\n\n<pre>\n\(implode | @html)\n</pre>\n"
  end;

def rows(columns): map([columns | select(. != null and . != "") | tostring | split("\n") | join("\\n")] | join("  ")) | join("\n");

def verdict: {
  "0": "passed", "123": "failed: a protected path changed", "124": "failed: timed out", "125": "failed: paddock refused"
}[$status] // "failed with status \($status | tonumber)";

($report[0] // {}) as $run
| "## paddock \(verdict)\n",
  (if $refusal != "" then $refusal else $run.failure end | block("Refusal")),
  (($gate[0].violations // []) + ($run.gate.violations // []) | unique | rows(.path, .where, .reason) | block("Protected paths that changed")),
  (($gate[0].notices // []) + ($run.gate.notices // []) | unique | rows(.path, .where, .reason) | block("To look at")),
  ($turn[0].result | block("The agent's answer")),
  ($changes | rtrimstr("\n") | block("What the agent changed")),
  ($run.denials // [] | rows("\(.count)x", .op, .target, .rule, .remedy) | block("Denied")),
  ($run.protections // [] | rows(.name, .state, .cause) | block("Protections"))
