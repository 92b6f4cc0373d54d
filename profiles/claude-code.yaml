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
    # Updates, telemetry, error reports and the list of plugins have no way out, and are not tried.
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    # Without this, it refuses --dangerously-skip-permissions to uid 0, even one with no rights.
    IS_SANDBOX: "1"
    # Otherwise these two spend 70 s on retries before they say that a registry is blocked.
    npm_config_fetch_retry_mintimeout: "100"
    pnpm_config_fetch_retry_mintimeout: "100"
