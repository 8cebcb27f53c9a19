# From the top of the checkout, with docker or podman:
#   docker build -f containers/Dockerfile --target cpu -t metasplice:cpu .
#   docker build -f containers/Dockerfile --target cuda -t metasplice:cuda .
ARG BASE_IMAGE=python:3.14-slim-trixie
ARG RUST_IMAGE=rust:1.100-slim-trixie

FROM ${RUST_IMAGE} AS rust

FROM ${BASE_IMAGE} AS tools
ARG PYTHON_INDEX
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev zlib1g-dev \
    && python3 -m venv /tools \
    && /tools/bin/pip install --no-cache-dir ${PYTHON_INDEX:+--index-url "$PYTHON_INDEX"} maturin==1.17.3 uv==0.14.1
# For this Python, these two are published as source only.
COPY containers/requirements.txt /
RUN /tools/bin/pip wheel --no-cache-dir ${PYTHON_INDEX:+--index-url "$PYTHON_INDEX"} \
        --no-deps --constraint /requirements.txt --wheel-dir /compiled mappy pybigwig

FROM tools AS wheel
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /source
COPY pyproject.toml ./
COPY labeler_rs labeler_rs
# First with an empty package, so that a change to the Python compiles no Rust.
RUN mkdir -p metasplice/labeler && touch README.md LICENSE metasplice/__init__.py \
    && /tools/bin/maturin build --release --locked --compatibility linux
COPY README.md LICENSE ./
COPY metasplice metasplice
RUN /tools/bin/maturin build --release --locked --compatibility linux --out /wheel

# Nextflow measures tasks with ps, and on AWS Batch it stages their files with aws.
FROM ${BASE_IMAGE} AS system
RUN apt-get update \
    && apt-get install -y --no-install-recommends awscli ca-certificates procps \
    && rm -rf /var/lib/apt/lists/*
COPY --from=tools /tools/bin/uv /usr/local/bin/
COPY --from=tools /compiled /opt/wheels
COPY containers/requirements.txt /opt/
# The image is read-only to its users, so Python could not compile the modules later.
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_SYSTEM_CERTS=1 UV_FIND_LINKS=/opt/wheels
RUN uv venv --python /usr/local/bin/python3 /opt/metasplice
# Singularity shows the user's home, with any packages in it. Docker runs as a user who has no name, and torch needs one.
ENV VIRTUAL_ENV=/opt/metasplice PATH=/opt/metasplice/bin:/usr/local/bin:/usr/bin:/bin \
    LANG=C.UTF-8 PYTHONNOUSERSITE=1 USER=metasplice
CMD ["metasplice", "--help"]

# torch brings its CUDA libraries with it, and needs only the driver from the host.
FROM system AS cuda-dependencies
ARG PYTHON_INDEX
RUN uv pip install ${PYTHON_INDEX:+--default-index "$PYTHON_INDEX"} --requirements /opt/requirements.txt
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM cuda-dependencies AS cuda
COPY --from=wheel /wheel /opt/wheels
RUN uv pip install --offline --no-deps /opt/wheels/metasplice-*.whl && uv pip check

# Without TORCH_INDEX, uv takes the CPU build from PyTorch's own index.
FROM system AS cpu-dependencies
ARG PYTHON_INDEX
ARG TORCH_INDEX
RUN grep -Ev '^(torch|triton|cuda-.*|nvidia-.*)==' /opt/requirements.txt \
    | uv pip install ${PYTHON_INDEX:+--default-index "$PYTHON_INDEX"} --no-deps --requirements - \
    && if [ -n "$TORCH_INDEX" ]; then set -- --default-index "$TORCH_INDEX"; else set -- --torch-backend cpu; fi \
    && uv pip install "$@" --constraints /opt/requirements.txt torch

FROM cpu-dependencies AS cpu
COPY --from=wheel /wheel /opt/wheels
RUN uv pip install --offline --no-deps /opt/wheels/metasplice-*.whl && uv pip check
