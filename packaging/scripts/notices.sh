#!/usr/bin/env bash
# Usage: notices.sh PROGRAM...
# Prints the licence of every module that the programs link, on any system.
set -euo pipefail
cd "$(dirname "$0")/../.."
export LC_ALL=C

notice() {
  local title=$1 folder=$2 files file
  files=$(find "$folder/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) ! -name '*.go' | sort)
  if [[ -z $files ]]; then
    echo "$title has no licence file, so it cannot be shipped" >&2
    exit 1
  fi
  while read -r file; do
    printf '\n======== %s: %s\n\n' "$title" "${file##*/}"
    cat "$file"
  done <<<"$files"
}

echo "This software includes the Go standard library and the modules below, unchanged."
echo "To get the source of a module, run: go mod download MODULE@VERSION"
notice "Go $(go env GOVERSION)" "$(go env GOROOT)"
for os in linux darwin windows; do
  CGO_ENABLED=0 GOOS=$os GOARCH=amd64 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' "${@/#/./cmd/}"
done | sort -u | while read -r module folder; do
  notice "$module" "$folder"
done
