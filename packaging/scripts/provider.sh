#!/usr/bin/env bash
# Usage: provider.sh VERSION MIRROR OS/ARCH...
# Builds the Terraform provider into a filesystem mirror. The same commit and the same Go give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=$2/terraform.local/rollcall/rollcall
mkdir -p "$folder"
folder=$(cd "$folder" && pwd)

# Terraform passes over a prerelease unless it is named exactly, so any build but a release's is numbered by its commit count.
number=${1#v}
[[ $number =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || number=0.0.$(git rev-list --count HEAD 2>/dev/null || echo 0)
shift 2

name=terraform-provider-rollcall
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
notices=$work/THIRD_PARTY_NOTICES.txt
bash packaging/scripts/notices.sh "$name" >"$notices"
chmod 644 "$notices"
for target; do
  exe=$(GOOS=${target%/*} go env GOEXE)
  program=$work/${name}_v$number$exe archive=$folder/${name}_${number}_${target/\//_}.zip
  GOFLAGS=-buildvcs=false GOOS=${target%/*} GOARCH=${target#*/} bash packaging/scripts/build.sh "$number" "$work" "$name"
  mv "$work/$name$exe" "$program"
  chmod 755 "$program"
  TZ=UTC touch -t 198001020000 "$program" "$notices"
  rm -f "$archive"
  TZ=UTC zip -qXj "$archive" "$program" "$notices"
  echo "$archive"
done
