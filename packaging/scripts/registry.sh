#!/usr/bin/env bash
# Usage: registry.sh FOLDER ZIP...
# Lays the provider's zips out as the Terraform and OpenTofu registries take a release.
set -euo pipefail
reference=$(dirname "$0")/../../docs/provider-reference.md
out=$1
shift
mkdir -p "$out/docs/resources"
cp "$@" "$out"
release=$(basename "${1%_*_*.zip}")
echo '{"version": 1, "metadata": {"protocol_versions": ["6.0"]}}' >"$out/${release}_manifest.json"
(cd "$out" && shasum -a 256 "$release"_*.zip "${release}_manifest.json" >"${release}_SHA256SUMS")

# A test holds the reference to the schema. It has one section for the provider, and one for each resource.
awk -v docs="$out/docs" '
  /^## / {
    name = $2
    if (gsub(/`/, "", name)) {
      title = name " (Resource)"
      page = docs "/resources/" substr(name, length("rollcall_") + 1) ".md"
    } else {
      title = "rollcall Provider"
      page = docs "/index.md"
    }
    printf "---\npage_title: \"%s\"\n---\n\n# %s\n", title, title >page
    next
  }
  page { print >page }
' "$reference"
