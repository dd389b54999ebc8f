#!/bin/bash
# Build a folder that installs cellcue on a machine without a network.
set -euo pipefail

usage="Usage: build-kit.sh NEW_FOLDER [aarch64|x86_64]"
fail() { echo "Error: $*" >&2; exit 1; }

case ${1:-} in -h | --help) echo "$usage"; exit ;; "" | -*) fail "$usage" ;; esac
kit=$(realpath -m "$1")
arch=${2:-aarch64}
[[ $arch == aarch64 || $arch == x86_64 ]] || fail "$usage"
[[ ! -e $kit ]] || fail "$kit exists: name a new folder."

here=$(dirname "$(realpath "$0")")
project=$(realpath "$here/../..")
umask 022
mkdir -p "$(dirname "$kit")"
work=$(mktemp -d)
trap 'rm -rf "$work" "$kit.partial"' EXIT

echo "Fetching the build tools"
python3 -m venv "$work/tools" ||
    fail "python3 cannot make a virtual environment: run sudo apt-get install python3-venv."
pip() { "$work/tools/bin/python" -m pip --quiet --disable-pip-version-check "$@"; }
# JetPack 5's pip predates the tags of today's wheels.
pip install "pip>=23"
# The last py-rattler that runs under JetPack 5's Python 3.8.
pip install --only-binary :all: py-rattler==0.25.0 uv

echo "Fetching Python 3.11 and the libraries for $arch"
"$work/tools/bin/python" "$here/fetch_python.py" "$arch" "$work/python"
pip wheel --no-deps --ignore-requires-python --wheel-dir "$work" "$project"
"$work/tools/bin/uv" pip install --quiet --link-mode copy --python "$work/tools/bin/python" \
    --target "$work/python/lib/python3.11/site-packages" \
    --python-version 3.11 --python-platform "$arch-manylinux_2_31" --only-binary :all: \
    --constraints - "$work"/cellcue-*.whl <"$project/constraints.txt"

mkdir "$kit.partial"
cd "$kit.partial"
tar --create --file runtime.tar --directory "$work" python
echo "$arch" >architecture
cp "$here"/{install.sh,uninstall.sh,cellcue.toml,99-cellcue.rules} .
cp "$project"/systemd/{cellcue.service,cellcue.sysusers} .
sha256sum -- * >SHA256SUMS
mv "$kit.partial" "$kit"
echo "Built $kit. Copy it to the device, and there run: sudo bash install.sh"
