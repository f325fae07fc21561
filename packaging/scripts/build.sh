#!/usr/bin/env bash
# Usage: build.sh VERSION FOLDER PROGRAM
# Builds one program as it is released, for GOOS and GOARCH.
set -euo pipefail
cd "$(dirname "$0")/../.."
link="-s -w -X rollcall/internal/buildinfo.version=$1"
flags=(-trimpath)

# The kernel maps nearly all of the daemon's binary, so its size is its memory. It
# mostly waits, and can spare the speed.
if [[ $3 == rollcalld ]]; then
  link+=" -funcalign=8"
  flags+=(
    -tags nethttpomithttp2 # every API that it calls speaks HTTP/1.1
    -gcflags=all=-l        # no inlining, but for what follows
    # The runtime is where its CPU goes. And only with inlining can the linker drop
    # the SDK's unused operations: without, the binary grows by a third.
    -gcflags=runtime= -gcflags=internal/...= -gcflags=github.com/aws/...=
  )
fi
CGO_ENABLED=0 go build "${flags[@]}" -ldflags "$link" -o "$2/" "./cmd/$3"
