# Sourced by the other scripts.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# The build's requirements have an environment of their own. pip's temporary one would do for a
# single build, but its paths change each time, and so everything would be compiled again.
tools=$root/build/tools/bin
PATH=$root/.venv/bin:$tools:$PATH
export CMAKE_GENERATOR=Ninja PIP_DISABLE_PIP_VERSION_CHECK=1

step() { printf '\n== [%d s] %s\n' "$SECONDS" "$*" >&2; }

# Installs Debian or Ubuntu packages. Elsewhere, install their equivalents yourself.
need_packages() {
  command -v apt-get >/dev/null || return 0
  dpkg -s "$@" >/dev/null 2>&1 && return 0
  step "Installing $*"
  local as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get -q update
  "${as_root[@]}" apt-get -q install -y --no-install-recommends "$@"
}
