#!/usr/bin/env bash
# Usage: dist.sh VERSION FOLDER OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/../.."
version=${1:-dev}
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2

# A package's version must start with a digit and, for rpm, hold no dash. With no
# tag, the commit count keeps later builds newer.
number=${version#v}
[[ $number =~ ^[0-9]+\. ]] || number=0.0.$(git rev-list --count HEAD 2>/dev/null || echo 0)+$number
number=$(sed -E 's/-(alpha|beta|rc)/~\1/; s/-/+/g' <<<"$number")

nfpm=(nfpm)
command -v nfpm >/dev/null || nfpm=(go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/out"
for target; do
  os=${target%/*} arch=${target#*/}
  # S3 reads a plus in a URL as a space.
  stage=$work/$os-$arch name=$work/out/rollcall_${number//[+~]/-}_${os}_$arch
  programs=(rollcall)
  [[ $os == linux ]] && programs+=(rollcalld)
  for program in "${programs[@]}"; do
    GOOS=$os GOARCH=$arch bash packaging/scripts/build.sh "$version" "$stage" "$program"
  done
  tar -czf "$name.tar.gz" -C "$stage" "${programs[@]}"
  [[ $os == linux ]] || continue
  cp systemd/{rollcalld.service,account.sh} packaging/{nfpm.yaml,rollcalld.hcl,scripts/p*.sh} "$stage"
  for format in deb rpm; do
    # Not GOARCH itself, which would make `go run` build nfpm for the target.
    (cd "$stage" && PACKAGE_ARCH=$arch PACKAGE_VERSION=$number "${nfpm[@]}" package --target "$name.$format" >/dev/null)
  done
done
(cd "$work/out" && shasum -a 256 rollcall_* >SHA256SUMS && ls)
mv "$work"/out/* "$out"
