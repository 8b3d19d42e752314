#!/bin/sh
# Builds, runs and tests Starwright: see `./x help`. This file gets only what scripts/main.ts needs in order to start.
set -eu

case "${CARGO_TARGET_DIR:-}" in
  "" | /*) ;;
  *) export CARGO_TARGET_DIR="$PWD/$CARGO_TARGET_DIR" ;;
esac
cd "$(dirname "$0")"
export OLDPWD

if ! node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 1000 + +minor < 20011 ? 1 : 0)' 2>/dev/null; then
  echo "x: Node.js 20.11 or later is needed, with npm. Install it, and try again." >&2
  exit 1
fi

installed=node_modules/.installed-lock.json
if ! cmp -s package-lock.json "$installed"; then
  echo "x: installing the npm packages" >&2
  # npm would empty a folder that is linked from another checkout.
  if [ -L node_modules ]; then rm node_modules; fi
  npm ci --include=dev --ignore-scripts >&2
  cp package-lock.json "$installed"
fi

exec node --import tsx scripts/main.ts "$@"
