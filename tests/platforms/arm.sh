#!/usr/bin/env bash
# `make test-arm`: the Rust tests, then pytest with these arguments, on 64-bit Arm as qemu emulates it.
set -euo pipefail
cd "$(dirname "$0")/../.."
arm=$PWD/target/arm
site=$arm/python/lib/python3.12/site-packages
triple=aarch64-unknown-linux-gnu
qemu="qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu neoverse-n1"

if [ ! -e "$arm/.installed" ]; then
  # A standard library serves only the compiler that built it, so the two come from one place.
  micromamba create --quiet --yes --prefix "$arm/rust" --channel conda-forge rust=1.94 rust-std-$triple=1.94
  CONDA_OVERRIDE_GLIBC=2.28 micromamba create --quiet --yes --prefix "$arm/python" --channel conda-forge \
    --platform linux-aarch64 python=3.12
  python3 -m pip install --quiet --no-compile --only-binary :all: --target "$site" --python-version 3.12 \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 dist/*-any.whl hypothesis mpmath pytest
  # Tests start `sys.executable`, so that must be something this machine can run.
  printf '#!/bin/sh\nexec %s -0 "$0" "%s" "$@"\n' "$qemu" "$arm/python/bin/python3.12" > "$arm/python/bin/emulated"
  chmod +x "$arm/python/bin/emulated"
  touch "$arm/.installed"
fi

export PATH=$arm/rust/bin:$PATH CARGO_TARGET_DIR=$arm/cargo PYO3_NO_PYTHON=1
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$qemu
cargo build --quiet --locked --release --target $triple
cargo test --quiet --locked --release --target $triple

rm -r "$site/fullcond"
python3 -m zipfile --extract dist/*-any.whl "$site"
cp "$arm/cargo/$triple/release/lib_kernels.so" "$site/fullcond/_kernels.abi3.so"
"$arm/python/bin/emulated" -m pytest "$@"
