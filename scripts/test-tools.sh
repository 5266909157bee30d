#!/usr/bin/env bash
# Installs the programs that the tests need, where they are missing: MediaMTX, Mosquitto, Chromium,
# systemd, GStreamer with its Python binding, and a compiler and an emulator for aarch64. What cannot
# be installed is only reported: its tests then skip, or under .ci/run fail.
#
# usage: scripts/test-tools.sh [VENV]
set -euo pipefail
venv=$(realpath "${1:-$(dirname "$0")/../.venv}")
[[ -x $venv/bin/python ]] || { echo "$venv is not a virtual environment" >&2; exit 2; }
export PATH=$venv/bin:$PATH:/usr/sbin

has() { command -v "$1" >/dev/null; }
has_gi() { python -c 'import gi' 2>/dev/null; }
is_installed() { dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'; }
lacking() { echo "test-tools: $1; the tests that need it cannot run" >&2; }

wanted=(gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-base)
has mosquitto || wanted+=(mosquitto)
has chromium && has chromedriver || wanted+=(chromium chromium-driver)
has systemd-analyze || wanted+=(systemd)
has aarch64-linux-gnu-gcc || wanted+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
has qemu-aarch64 || wanted+=(qemu-user)
has_gi || wanted+=(libgirepository1.0-dev libcairo2-dev pkg-config)
missing=()
for package in "${wanted[@]}"; do
    is_installed "$package" || missing+=("$package")
done
if ((${#missing[@]})); then
    if ((EUID == 0)) && has apt-get; then
        export DEBIAN_FRONTEND=noninteractive
        apt-get update -qq &&
            apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null ||
            lacking "apt-get could not install ${missing[*]}"
    else
        lacking "as root, install ${missing[*]}"
    fi
fi

if ! has mediamtx; then
    if has micromamba && micromamba create -q -y -p "$venv/mediamtx" -c conda-forge mediamtx; then
        ln -sf ../mediamtx/bin/mediamtx "$venv/bin/mediamtx"
    else
        lacking "put mediamtx on the path, or micromamba, which can install it"
    fi
fi

# Later releases need a GLib newer than Debian 12's and Ubuntu 22.04's. It is compiled here, and
# the tests need no speed of it.
has_gi || CFLAGS=-O0 python -m pip install --quiet 'PyGObject<3.51' ||
    lacking "PyGObject could not be built"
