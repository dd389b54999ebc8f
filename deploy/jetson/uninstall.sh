#!/bin/bash
# Remove the cellcue service and program.
set -euo pipefail

usage="Usage: sudo bash uninstall.sh [--purge] [--root FOLDER]
The configuration, keys, journal and user stay, unless --purge is given."
fail() { echo "Error: $*" >&2; exit 1; }

root=
purge=
while (($#)); do
    case $1 in
        --purge) purge=yes ;;
        --root) [[ ${2:-} ]] || fail "$usage"; root=$(realpath -m "$2"); root=${root%/}; shift ;;
        -h | --help) echo "$usage"; exit ;;
        *) fail "$usage" ;;
    esac
    shift
done
[[ $EUID == 0 ]] || fail "this needs root: run it with sudo."

unit=$root/etc/systemd/system/cellcue.service
if [[ -e $unit ]]; then
    [[ $root ]] || systemctl stop cellcue.service
    systemctl --quiet --root="${root:-/}" disable cellcue.service
fi
rm -rf "$unit" "$root"/{opt/cellcue,var/cache/cellcue,usr/local/bin/cellcue} \
    "$root"/etc/{udev/rules.d/99-cellcue.rules,sysusers.d/cellcue.conf}
if [[ ! $root ]]; then
    systemctl daemon-reload
    udevadm control --reload
fi

if [[ $purge ]]; then
    rm -rf "$root"/{etc/cellcue,var/lib/cellcue} "$unit.d"
    if grep -qs '^cellcue:' "$root/etc/passwd"; then
        userdel ${root:+--prefix "$root"} cellcue
    fi
    echo "cellcue is removed, with its configuration and journal."
else
    echo "cellcue is removed. Kept: $root/etc/cellcue and $root/var/lib/cellcue"
fi
