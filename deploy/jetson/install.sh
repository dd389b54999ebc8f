#!/bin/bash
# Install or upgrade cellcue as a service, from an offline kit or, with a network, from a clone.
# The configuration, keys and journal are kept. If the new release fails, the old one stays.
set -euo pipefail

usage="Usage: sudo bash install.sh [--root FOLDER]
With --root, everything goes under FOLDER and no service is started."
fail() { echo "Error: $*" >&2; exit 1; }

root=
case ${1:-} in
    "") ;;
    --root) [[ $# == 2 && $2 ]] || fail "$usage"; root=$(realpath -m "$2"); root=${root%/} ;;
    -h | --help) echo "$usage"; exit ;;
    *) fail "$usage" ;;
esac
[[ $EUID == 0 ]] || fail "this needs root: run it with sudo."
umask 022

kit=$(dirname "$(realpath "$0")")
program=$root/opt/cellcue
settings=$root/etc/cellcue
state=$root/var/lib/cellcue
cache=$root/var/cache/cellcue
unfinished=()
trap 'rm -rf "${unfinished[@]}"' EXIT

check_machine() {
    local glibc
    glibc=$(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)
    sort --version-sort --check=quiet <<<$'2.31\n'"$glibc" ||
        fail "glibc $glibc is too old, as on JetPack 4: flash JetPack 5."
    [[ $root || -d /run/systemd/system ]] || fail "systemd is not running on this machine."
}

check_kit() {
    (cd "$kit" && sha256sum --check --quiet SHA256SUMS) ||
        fail "the kit in $kit is damaged or incomplete: copy it again."
    [[ $(<"$kit/architecture") == "$(uname -m)" ]] ||
        fail "the kit is for $(<"$kit/architecture"): build one for $(uname -m)."
}

create_user() {
    install -D -m 644 "$kit/cellcue.sysusers" "$root/etc/sysusers.d/cellcue.conf"
    systemd-sysusers --root="${root:-/}" cellcue.conf
    IFS=: read -r _ _ uid gid _ < <(grep '^cellcue:' "$root/etc/passwd")
    install -d -m 750 -o "$uid" -g "$gid" "$state" "$cache"
}

as_service_user() {
    (cd / && HOME=$state setpriv --reuid "$uid" --regid "$gid" --clear-groups "$@")
}

unpack_release() {
    release=$(mktemp -d "$program/releases/$(date +%Y%m%d-%H%M%S)-XXX")
    # A cache for each release, because numba does not notice every change to a kernel.
    kernels=$cache/$(basename "$release")
    unfinished+=("$release" "$kernels")
    chmod 755 "$release"
    tar --extract --no-same-owner --file "$kit/runtime.tar" --directory "$release"
    # The service may not write here, and would otherwise compile each module at every start.
    "$release/python/bin/python3.11" -I -m compileall -qq -j 0 -x /tests/ "$release/python/lib/python3.11" ||
        echo "Some modules could not be compiled ahead; they will load more slowly."
    cat >"$release/cellcue" <<EOF
#!/bin/bash
# Other users keep kernels of their own, or they would leave files that the service cannot replace.
[[ -O ${cache@Q} ]] && export NUMBA_CACHE_DIR=${kernels@Q}
exec ${release@Q}/python/bin/python3.11 -I -m cellcue "\$@"
EOF
    chmod 755 "$release/cellcue"
}

create_settings() {
    mkdir -p "$settings"
    [[ -e $settings/cellcue.toml ]] || install -m 644 "$kit/cellcue.toml" "$settings"
    if [[ ! -e $settings/keys ]]; then
        install -d -m 750 -o "$uid" -g "$gid" "$settings/keys"
    fi
    [[ -e $settings/keys/server.key_secret ]] ||
        as_service_user "$release/cellcue" keygen "$settings/keys" >/dev/null
}

switch_to_release() {
    install -D -m 644 "$kit/cellcue.service" "$root/etc/systemd/system/cellcue.service"
    install -D -m 644 "$kit/99-cellcue.rules" "$root/etc/udev/rules.d/99-cellcue.rules"
    install -m 755 "$kit/uninstall.sh" "$program"
    # On the disk before anything points at it, in case the power fails.
    sync --file-system "$release"
    ln -sfn "$release" "$program/next"
    mv -T "$program/next" "$program/current"
    unfinished=(${built_kit:+"$built_kit"})
    mkdir -p "$root/usr/local/bin"
    ln -sfn "$program/current/cellcue" "$root/usr/local/bin/cellcue"
    systemctl --quiet --root="${root:-/}" enable cellcue.service
}

start_service() {
    udevadm control --reload
    udevadm trigger --subsystem-match=tty
    systemctl daemon-reload
    systemctl restart cellcue.service || fail "the service did not start: see journalctl -u cellcue."
}

remove_other_releases() {
    find "$program/releases" "$cache" -mindepth 1 -maxdepth 1 ! -name "$(basename "$release")" \
        -exec rm -rf {} +
}

check_machine
mkdir -p "$program/releases"
exec 9<"$program"
flock --nonblock 9 || fail "another installation is under way: wait for it."
if [[ -e $kit/build-kit.sh ]]; then
    built_kit=$(mktemp -d)
    unfinished+=("$built_kit")
    bash "$kit/build-kit.sh" "$built_kit/kit" "$(uname -m)" | grep --line-buffered -v '^Built '
    kit=$built_kit/kit
fi
check_kit
create_user
echo "Unpacking"
unpack_release
create_settings
echo "Checking the configuration and compiling the kernels, which takes some minutes"
as_service_user "$release/cellcue" doctor --config "$settings/cellcue.toml" config bundle frame ||
    fail "the new release failed its checks, and was not installed. Mend the above and try again."
switch_to_release
[[ $root ]] || start_service
remove_other_releases

cat <<EOF
cellcue is installed. Next:
  1. Set the serial port and the addresses in $settings/cellcue.toml
  2. sudo systemctl restart cellcue
  3. sudo -u cellcue cellcue doctor
EOF
