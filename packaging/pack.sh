#!/usr/bin/env bash
# Usage: pack.sh OUTPUT_FOLDER SDK ABI6_FOLDER ABI7_FOLDER
#
# Writes the wheel, the tarball and the .deb, and prints their paths. The last two arguments are the
# portable/ folders of two builds; the first has the command, and the second its probe.
set -euo pipefail
umask 022

output=$1 sdk=$2 abi6=$3 abi7=$4
source=$(cd "$(dirname "$0")/.." && pwd)
version=$("$abi6/bin/hipshot" --version | cut -d' ' -f2)
summary="A drop-in HIP runtime built around graphs"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$scratch/hipshot-$version
licences=$prefix/share/doc/hipshot/licenses

# Usage: add_licence CONDA_PACKAGE
add_licence() {
  local record unpacked
  record=$(echo "$sdk/conda-meta/$1"-[0-9]*.json)
  unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
  if [[ ! -d $unpacked/info/licenses ]]; then
    echo "dev: micromamba's cache no longer has the licence of $1; delete $sdk to fetch it" >&2
    exit 1
  fi
  cp -rL "$unpacked/info/licenses" "$licences/$1"
  basename "$record" .json >>"$licences/VERSIONS"
}

# The layout is that of `cmake --install`.
make_prefix() {
  install -D -t "$prefix/lib/hipshot/bin" "$abi6/bin/hipshot" "$abi7/bin/hipshot-probe"
  install -D -m 644 -t "$prefix/lib/hipshot/lib" "$abi6"/lib/libhipshot-*.so \
    "$abi6/lib/libamdhip64.so.6" "$abi7/lib/libamdhip64.so.7"
  mkdir "$prefix/bin"
  ln -s ../lib/hipshot/bin/hipshot "$prefix/bin"
  install -D -m 644 -t "$prefix/include/hipshot" "$source"/include/hipshot/*
  install -D -m 644 -t "$prefix/share/doc/hipshot" "$source"/{CHANGELOG.md,LICENSE,README.md}
  cp -r "$source/docs" "$prefix/share/doc/hipshot"

  install -D -m 644 -t "$licences" "$source/packaging/NOTICE"
  for package in fmt zlib zstd msgpack-cxx cli11 nlohmann_json elfutils; do add_licence $package; done
  cp -rL "$sdk/share/licenses/libstdc++" "$licences"
  basename "$sdk"/conda-meta/libstdcxx-[0-9]*.json .json >>"$licences/VERSIONS"
  for extender in elfutils libstdc++; do cp /usr/share/common-licenses/GPL-3 "$licences/$extender"; done
  chmod -R u+w,go-w,a+rX "$prefix"
}

make_tarball() {
  tar --create --gzip --file "$output/hipshot-$version-x86_64.tar.gz" --owner=0 --group=0 \
    --numeric-owner --sort=name --directory "$scratch" "hipshot-$version"
}

# It has no shlibs file, which would offer it to other packages as stock.
make_deb() {
  mkdir -p "$scratch/deb/DEBIAN"
  cp -a "$prefix" "$scratch/deb/usr"
  cat "$source/LICENSE" <(echo) "$licences/NOTICE" >"$scratch/deb/usr/share/doc/hipshot/copyright"
  cat >"$scratch/deb/DEBIAN/control" <<EOF
Package: hipshot
Version: $version
Architecture: amd64
Maintainer: The hipshot project
Installed-Size: $(du -sk "$prefix" | cut -f1)
Depends: libc6 (>= 2.28), libgcc-s1 | libgcc1
Suggests: graphviz
Section: libs
Priority: optional
Description: $summary
 It is installed beside AMD's libamdhip64, and serves only the programs that ask for it.
EOF
  # The dpkg of Debian 10 and 11 cannot read zstd, which is the default on Ubuntu.
  dpkg-deb -Zgzip --root-owner-group --build "$scratch/deb" \
    "$output/hipshot_${version}_amd64.deb" >/dev/null
}

# Prints a file's line of a wheel's RECORD.
record_of() {
  local digest
  digest=$(sha256sum <"$1" | cut -d' ' -f1 | tr a-f A-F | basenc --base16 -d | basenc --base64url)
  echo "$1,sha256=${digest%=},$(stat -c %s "$1")"
}

# pip unpacks data/ into the environment's prefix. A wheel cannot hold a link, so the command itself
# goes to bin/.
make_wheel() {
  local name=hipshot-$version tag=py3-none-manylinux_2_28_x86_64 file
  local -a files
  mkdir -p "$scratch/wheel/$name".{data/scripts,dist-info}
  cd "$scratch/wheel"
  cp -a "$prefix" "$name.data/data"
  rm -r "$name.data/data/bin"
  mv "$name.data/data/lib/hipshot/bin/hipshot" "$name.data/scripts"
  cp -r "$licences" "$name.dist-info"
  cp "$source/LICENSE" "$name.dist-info/licenses"
  cat - "$source/README.md" >"$name.dist-info/METADATA" <<EOF
Metadata-Version: 2.1
Name: hipshot
Version: $version
Summary: $summary
License: MIT; licenses/NOTICE names the libraries within
Description-Content-Type: text/markdown

EOF
  printf '%s\n' 'Wheel-Version: 1.0' 'Generator: hipshot' 'Root-Is-Purelib: false' "Tag: $tag" \
    >"$name.dist-info/WHEEL"
  mapfile -t files < <(find "$name".{data,dist-info} -type f | LC_ALL=C sort)
  for file in "${files[@]}"; do record_of "$file"; done >"$name.dist-info/RECORD"
  echo "$name.dist-info/RECORD,," >>"$name.dist-info/RECORD"
  cmake -E tar cf "$output/$name-$tag.whl" --format=zip "${files[@]}" "$name.dist-info/RECORD"
}

mkdir -p "$output"
rm -f "$output"/hipshot[-_]*
make_prefix
make_tarball
make_deb
make_wheel
printf '%s\n' "$output"/hipshot[-_]*
