#!/usr/bin/env bash
# Usage: dist.sh VERSION FOLDER OS/ARCH...
# Builds a whole release. SIGNING_KEY, if set, names the GPG key that signs its checksums.
set -euo pipefail
cd "$(dirname "$0")/../.."
version=${1:-dev}
mkdir -p "$2"
dist=$(cd "$2" && pwd)
shift 2

# A package's version must start with a digit and, for rpm, hold no dash. With no
# tag, the commit count keeps later builds newer.
number=${version#v}
[[ $number =~ ^[0-9]+\. ]] || number=0.0.$(git rev-list --count HEAD 2>/dev/null || echo 0)+$number
number=$(sed -E 's/-(alpha|beta|rc)/~\1/; s/-/+/g' <<<"$number")

if [[ -n ${SIGNING_KEY:-} ]] && ! gpg --batch --list-secret-keys -- "$SIGNING_KEY" &>/dev/null; then
  echo "gpg has no secret key \"$SIGNING_KEY\", so nothing was built: correct SIGNING_KEY, or leave it out" >&2
  exit 1
fi

nfpm=(nfpm) cyclonedx=(cyclonedx-gomod)
command -v nfpm >/dev/null || nfpm=(go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0)
command -v cyclonedx-gomod >/dev/null || cyclonedx=(go run github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@v1.10.0)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/out notices=THIRD_PARTY_NOTICES.txt
mkdir -p "$out/sbom"
bash packaging/scripts/notices.sh rollcall rollcalld terraform-provider-rollcall >"$out/$notices"

# sbom BINARY NAME lists what the binary itself says that it was built from.
sbom() { "${cyclonedx[@]}" bin -json -std -version "$version" -output "$out/sbom/$2.cdx.json" "$1"; }

for target; do
  os=${target%/*} arch=${target#*/}
  # S3 reads a plus in a URL as a space.
  stage=$work/$os-$arch build=${number//[+~]/-}_${os}_$arch
  name=$out/rollcall_$build programs=(rollcall)
  [[ $os == linux ]] && programs+=(rollcalld)
  for program in "${programs[@]}"; do
    GOOS=$os GOARCH=$arch bash packaging/scripts/build.sh "$version" "$stage" "$program"
    sbom "$stage/$program$(GOOS=$os go env GOEXE)" "${program}_$build"
  done
  cp "$out/$notices" "$stage"
  if [[ $os == windows ]]; then
    zip -qXj "$name.zip" "$stage"/*
  else
    tar -czf "$name.tar.gz" -C "$stage" "${programs[@]}" "$notices"
  fi

  provider=$(bash packaging/scripts/provider.sh "$version" "$out/providers" "$target")
  unzip -q "$provider" 'terraform-provider-*' -d "$stage"
  sbom "$stage"/terraform-provider-* "$(basename "$provider" .zip)"

  [[ $os == linux ]] || continue
  cp systemd/{rollcalld.service,account.sh} packaging/{nfpm.yaml,rollcalld.hcl,scripts/p*.sh} "$stage"
  for format in deb rpm; do
    # Not GOARCH itself, which would make `go run` build nfpm for the target.
    (cd "$stage" && PACKAGE_ARCH=$arch PACKAGE_VERSION=$number "${nfpm[@]}" package --target "$name.$format" >/dev/null)
  done
done
bash packaging/scripts/registry.sh "$out/registry" "$out"/providers/*/*/*/*.zip

# The registries take only a detached signature that is not armoured.
sign() { [[ -z ${SIGNING_KEY:-} ]] || gpg --batch --no-armor --local-user "$SIGNING_KEY" --detach-sign "$1"; }
cd "$out"
sign registry/*_SHA256SUMS
find . -type f | cut -c 3- | LC_ALL=C sort | tee "$work/files" | xargs shasum -a 256 >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" .
sign SHA256SUMS

# An earlier build's signatures and registry files would pass for this one's.
rm -rf "$dist/SHA256SUMS.sig" "$dist/registry"
cp -R . "$dist"
cat "$work/files"
ls SHA256SUMS*
