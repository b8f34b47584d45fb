#!/usr/bin/env bash
# Installs what is missing, then runs the tests on every LLVM that could be installed.
# Arguments go to cargo test: scripts/test.sh diff
set -euo pipefail
cd "$(dirname "$0")/.."

demanded=${PHISCOPE_TEST_LLVM:-}
source scripts/setup.sh --tests
# A list from the caller stands, so that a version which could not be installed fails the run.
PHISCOPE_TEST_LLVM=${demanded:-$PHISCOPE_TEST_LLVM}
if [ -z "$PHISCOPE_TEST_LLVM" ]; then
    echo "this distribution offers none of the LLVM versions that the tests use" >&2
    exit 2
fi

PHISCOPE_CONFIG=/dev/null cargo test --locked "$@"
echo "Passed on LLVM $PHISCOPE_TEST_LLVM, of the 5,14,15,16,19,22 that a full run covers." >&2
