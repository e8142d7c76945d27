#!/usr/bin/env bash
# Puts the programs that tests/client/web needs under .cache/web. Needs npm, and `make setup` first.
# The browsers are the system's: Debian's chromium and firefox-esr.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
uv=$here/../../../.venv/bin/uv
mkdir -p "$here/../../../.cache/web"
cd "$here/../../../.cache/web"

cp "$here/tools/eslint.config.mjs" .
if ! cmp --silent "$here/tools/package-lock.json" installed-lock.json; then
  cp "$here"/tools/package{,-lock}.json .
  npm ci --ignore-scripts --no-audit --no-fund --loglevel error
  cp package-lock.json installed-lock.json
fi

# In an environment of their own, since LiteLLM and SGLang need different versions of `openai`.
[ -d clients ] || "$uv" venv --quiet --python "$(dirname "$uv")/python" clients
"$uv" pip install --quiet --python clients --requirement "$here/tools/clients.txt"
