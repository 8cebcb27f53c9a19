# The podman image and its Singularity sandbox, on a machine that reaches package registries but no image registry.

bundle=/etc/ssl/certs/ca-certificates.crt

build() {
    podman --runtime runc build --pull=never --network host --volume "$bundle:$bundle:ro" "$@"
}

# Stand-ins for the two public images: Debian 13 with this machine's Python, which must be one that can be moved, such
# as conda's or uv's, and this machine's Rust in the folders where rustup's would be.
build_base_images() {
    podman image exists localhost/metasplice-python && podman image exists localhost/metasplice-rust && return
    local root=$state/root python rust part
    python=$("$checkout/.venv/bin/python" -c 'import sys; print(sys.base_prefix)')
    rust=$(rustc --print sysroot)
    rm -rf "$root"
    debootstrap --variant=minbase --include=ca-certificates trixie "$root" > "$state/debootstrap.log"
    rm -f "$root"/var/cache/apt/archives/*.deb
    cp -a "$python/." "$root/usr/local/python"
    for part in bin include lib; do
        ln --symbolic --relative "$root/usr/local/python/$part"/python3* "$root/usr/local/$part/"
    done
    tar --create --directory "$root" . | podman import --quiet --change ENV=PATH=/usr/local/bin:/usr/sbin:/usr/bin \
        --change "ENV=SSL_CERT_FILE=$bundle" - localhost/metasplice-python
    rm -rf "$root"
    mkdir -p "$root"/usr/local/{cargo,rustup}
    cp -a "$rust/bin" "$rust/lib" "$root/usr/local/cargo/"
    tar --create --directory "$root" . | podman import --quiet - localhost/metasplice-rust
    rm -rf "$root"
}

# The CUDA target runs on a CPU too, and needs no second index. TARGET=cpu takes the other, with TORCH_INDEX if set.
build_image() {
    build_base_images
    build --file containers/Dockerfile --target "${TARGET:-cuda}" --tag "$image" \
        --build-arg BASE_IMAGE=localhost/metasplice-python --build-arg RUST_IMAGE=localhost/metasplice-rust \
        ${TORCH_INDEX:+--build-arg "TORCH_INDEX=$TORCH_INDEX"} .
}

# Apptainer takes minutes over the gigabytes of torch. So it builds only when a recipe has changed, and otherwise the
# sandbox takes over the files that differ in the image.
build_sandbox() {
    local recipes root
    recipes=$(cat containers/Dockerfile containers/metasplice.def | sha256sum)
    if [[ ! -d $state/sandbox || $(cat "$state/sandbox.recipes") != "$recipes" ]]; then
        rm -rf "$state/sandbox" "$state/image.tar"
        : > "$state/sandbox.recipes"
        podman save --quiet --output "$state/image.tar" "$image"
        APPTAINER_TMPDIR=$state apptainer build --sandbox --notest --disable-cache \
            --build-arg "IMAGE=$state/image.tar" "$state/sandbox" containers/metasplice.def
        rm "$state/image.tar"
        echo "$recipes" > "$state/sandbox.recipes"
    fi
    root=$(podman image mount "$image")
    rsync --archive --delete "$root/opt/" "$state/sandbox/opt/"
    podman image unmount "$image" > /dev/null
    # The run on this machine, which the others are compared with, needs the compiled labeler of the same commit.
    cp "$state"/sandbox/opt/metasplice/lib/*/site-packages/metasplice/*.so metasplice/
}
