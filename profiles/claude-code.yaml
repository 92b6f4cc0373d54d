# For Claude Code with an API key: astbox run -p claude-code -- claude
version: 1
description: The default, with a route to Anthropic's API for Claude Code
extends: default

# With the placeholder in ANTHROPIC_API_KEY, a first start would ask about it, after a check of
# hosts that it cannot reach. The proxy sends the real key in the same way for either.
credentials:
  - {preset: anthropic, client: claude-code, env: ANTHROPIC_AUTH_TOKEN}

env:
  pass: [ANTHROPIC_MODEL, ANTHROPIC_SMALL_FAST_MODEL, ANTHROPIC_DEFAULT_*_MODEL]
  set:
    # Updates, telemetry and error reports have no way out, so they are not tried.
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    # Without this, it refuses --dangerously-skip-permissions to uid 0, even one with no rights.
    IS_SANDBOX: "1"
