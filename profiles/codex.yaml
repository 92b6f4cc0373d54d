# For Codex CLI with an API key. Its own sandbox cannot be made inside this one, so turn that off:
#     astbox run -p codex -- codex exec --dangerously-bypass-approvals-and-sandbox "..."
version: 1
description: The default, with a route to OpenAI's API for Codex CLI
extends: default

# `codex exec` takes its key from CODEX_API_KEY. Both hold the placeholder.
credentials:
  - {preset: openai, client: codex, env: [OPENAI_API_KEY, CODEX_API_KEY]}

env:
  set:
    # Otherwise these two spend 70 s on retries before they say that a registry is blocked.
    npm_config_fetch_retry_mintimeout: "100"
    pnpm_config_fetch_retry_mintimeout: "100"
