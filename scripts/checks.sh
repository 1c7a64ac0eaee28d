# shellcheck shell=bash
# Sourced by the check-* scripts, which try the ways to install on clean Debian roots. They need
# root, buildah and debootstrap, but no container engine and no registry.
set -euo pipefail
shopt -s inherit_errexit

source_folder=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# Roots, images and compiled objects, kept between runs. It can be deleted at any time.
store=${SACCADE_CHECKS:-${XDG_CACHE_HOME:-$HOME/.cache}/saccade-checks}
python=${SACCADE_PYTHON:-$source_folder/build/venv/bin/python}
containers=()

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

buildah() {
  BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker TMPDIR=$store/tmp \
    command buildah --storage-driver vfs --root "$store/images" --runroot "$store/run" "$@"
}

clean_up() {
  ((${#containers[@]} == 0)) || buildah rm "${containers[@]}" >/dev/null
  rm -rf --one-file-system "$work"
}

needs_containers() {
  ((EUID == 0)) || fail "this needs root"
  hash buildah debootstrap ccache || fail "install buildah, debootstrap and ccache"
  # The machine's own ccache serves the builds in containers too.
  ccache_folder=$(ccache --get-config cache_dir)
  mkdir -p "$ccache_folder"
}

has_image() {
  buildah inspect --type image "$1" &>/dev/null
}

# Sets `container` and `root` to a new container of that image, which goes when the script ends.
start_container() {
  container=$(buildah from --quiet --pull-never "$1")
  containers+=("$container")
  root=$(buildah mount "$container")
}

# Makes the image localhost/SUITE, unless it is there.
make_debian_image() {
  has_image "localhost/$1" && return
  start_container scratch
  echo "Bootstrapping Debian $1"
  debootstrap --variant=minbase "$1" "$root" >"$work/debootstrap.log" ||
    fail "debootstrap failed: $(tail -n 3 "$work/debootstrap.log")"
  chmod 755 "$root"
  rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet "$container" "localhost/$1" >/dev/null
}

main_job() {
  PYTHONPATH=$source_folder/bench "$python" "$source_folder/tests/e2e/support/main_job.py" "$@"
}

make_job() {
  main_job make "$work/job"
}

# Reads the job's records from standard input.
verify_job() {
  main_job verify
}

# Installs the packages in a folder on a clean root, runs the job, builds the example, and purges.
try_packages() {
  local suite=$1 packages=$2 libraries=${3-} run
  make_debian_image "$suite"
  start_container "localhost/$suite"
  make_job
  run=(buildah run --env DEBIAN_FRONTEND=noninteractive --volume "$packages:/packages:ro"
    --volume "$work/job:/job:ro" "$container" sh -ec)
  if [[ -n $libraries ]]; then
    cp "$libraries"/* "$root/usr/local/lib"
    "${run[@]}" ldconfig
  fi
  local install="apt-get install -qq --no-install-recommends"
  "${run[@]}" "apt-get update -qq; $install /packages/saccade_*.deb" >"$work/apt.log"
  "${run[@]}" "saccade run -c /job/job.yaml" | verify_job

  echo "# An edit" >>"$root/etc/saccade/saccade.yaml"
  "${run[@]}" "$install systemd g++ cmake make /packages/libsaccade-dev_*.deb
    dpkg --install /packages/saccade_*.deb" >"$work/apt.log"
  grep -qx "# An edit" "$root/etc/saccade/saccade.yaml" || fail "an upgrade lost the config's edit"
  grep -q ^saccade: "$root/etc/passwd" || fail "the service's user was not made"
  "${run[@]}" "systemd-analyze verify --man=no saccade.service
    cmake -S /usr/share/doc/libsaccade-dev/examples/count_objects -B /tmp/example >/dev/null
    cmake --build /tmp/example >/dev/null
    /tmp/example/count_objects /job/job.yaml" | grep -F "blob: 30" || fail "the example failed"

  "${run[@]}" "dpkg --purge saccade libsaccade-dev" >"$work/apt.log"
  [[ ! -e $root/etc/saccade && ! -e $root/usr/bin/saccade ]] || fail "a purge left files behind"
  du -h "$packages"/*.deb
}

[[ -x $python ]] || fail "$python is missing: run ./test first, or set SACCADE_PYTHON"
mkdir -p "$store/tmp"
work=$(mktemp -d -p "$store/tmp")
trap clean_up EXIT
