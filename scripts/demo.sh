#!/usr/bin/env bash
# Installs what is missing, builds phiscope, and opens the sample path tracer in the workbench.
# Arguments go to phiscope: scripts/demo.sh --cpu gfx1030
set -euo pipefail
cd "$(dirname "$0")/.."

set_up() { source scripts/setup.sh; }
set_up
exec cargo run --release --locked -- samples/pathtracer.cl "$@"
