# shellcheck shell=bash
# What ./weigh, scripts/* and .ci/run share: installing what is missing, and building. Talks on stderr only.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

BUILD_PACKAGES=(ca-certificates cmake g++ ninja-build pkg-config python3-pip libcli11-dev libcpp-httplib-dev
  libcurl4-openssl-dev libfmt-dev libhwy-dev libjsoncpp-dev libre2-dev libminizip-dev zlib1g-dev
  libopenblas-serial-dev libsimdjson-dev libssl-dev libtbb-dev libxxhash-dev libyaml-cpp-dev)

# shellcheck disable=SC2034
{
  SANITIZER_PACKAGES=(clang-19 libclang-rt-19-dev libgtest-dev)
  LINT_PACKAGES=(clang-22 clang-format-19 clang-tidy-22 git libc++-22-dev python3-venv shellcheck)
  ARM_PACKAGES=(g++-aarch64-linux-gnu qemu-user googletest libfmt-dev libhwy-dev make)
}

say() { printf 'weigh: %s\n' "$*" >&2; }

# Elsewhere than on Debian and its kin, CMake names whatever is missing.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing Debian packages: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { say "that needs root. Run as root: apt-get install ${missing[*]}"; exit 3; }
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# is_stale PROGRAM SOURCE...
is_stale() {
  [[ ! -x $1 || ! -e $1.built || -n $(find "${@:2}" -newer "$1.built" -print -quit) ]]
}

ENGINE=$ROOT/build/engine/weigh-engine
engine_settings() { echo "${WEIGH_LLAMA:-} ${WEIGH_BACKENDS:-}"; }
engine_is_ready() {
  ! is_stale "$ENGINE" "$ROOT/src/run/engine" && [[ $(cat "$ENGINE.built") == "$(engine_settings)" ]]
}

# build PRESET TARGETS [CMAKE_OPTION...]
build() {
  local preset=$1 names
  read -ra names <<<"$2"
  shift 2
  install_packages "${BUILD_PACKAGES[@]}"
  cmake -S "$ROOT" --preset "$preset" --log-level=WARNING "$@" >/dev/null
  cmake --build "$ROOT/build/$preset" --target "${names[@]}" >&2
}

find_conda() {
  command -v micromamba || command -v mamba || command -v conda ||
    { say "this needs packages from conda-forge. Put micromamba, mamba or conda on PATH."; return 3; }
}

# Exports WEIGH_PEER_LLAMA: the prefix of the llama.cpp that weigh is judged against, with the programs that tests run.
install_llama() {
  local programs=(llama-{completion,imatrix,mtmd-cli,perplexity,quantize}) IFS=';'
  : "${WEIGH_PEER_LLAMA:=${WEIGH_LLAMA:-}}"
  [[ -n $WEIGH_PEER_LLAMA ]] ||
    WEIGH_PEER_LLAMA=$(cmake -DBACKENDS=cpu -DPROGRAMS="${programs[*]}" -P "$ROOT/src/run/engine/build_llama.cmake")
  export WEIGH_PEER_LLAMA
}

# Exports WEIGH_PEERS: a prefix with the other programs that it is judged against, as tests/peers.yml lists them.
install_peers() {
  [[ -z ${WEIGH_PEERS:-} ]] || return 0
  local conda
  WEIGH_PEERS=${XDG_CACHE_HOME:-$HOME/.cache}/weigh-peers/$(cksum <"$ROOT/tests/peers.yml" | cut -d' ' -f1)
  export WEIGH_PEERS
  [[ ! -e $WEIGH_PEERS/complete ]] || return 0
  conda=$(find_conda)
  say "installing PyTorch, transformers and the oldest llama.cpp (about 3 GB) in $WEIGH_PEERS"
  rm -rf "$WEIGH_PEERS"
  "$conda" env create --yes --quiet --prefix "$WEIGH_PEERS" --file "$ROOT/tests/peers.yml" >&2
  # Its loader needs none of what its server and its audio do.
  "$WEIGH_PEERS/bin/python" -m pip install --quiet --no-deps mlx-vlm==0.8.6 >&2
  # Apart, since its ggml and llama.cpp's have libraries of one name.
  "$conda" create --yes --quiet --prefix "$WEIGH_PEERS/ollama" --channel conda-forge 'ollama=0.24.0=cpu*' >&2
  # vLLM needs a GPU, so tests only take its rules from its source.
  "$WEIGH_PEERS/bin/python" -m pip download --quiet --no-deps --only-binary :all: --dest "$WEIGH_PEERS" \
    --platform manylinux_2_28_x86_64 vllm==0.36.0 >&2
  touch "$WEIGH_PEERS/complete"
}
