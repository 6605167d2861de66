# Build from the repository's top: docker build -f docker/Dockerfile -t flushcheck .
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bison build-essential bzip2 ca-certificates default-jre-headless flex gdb git \
        libicu-dev libipc-run-perl liblz4-dev libzstd-dev maven perl pkg-config python3-venv \
        zlib1g-dev

# The user's id should be that of the host's user who owns the output folder.
ARG USER_ID=1000
RUN useradd --uid "${USER_ID}" --create-home reviewer \
    && install -d -o reviewer /out

COPY . /tmp/flushcheck
RUN python3 -m venv /opt/flushcheck \
    && /opt/flushcheck/bin/pip install --quiet --no-cache-dir --require-hashes \
        --requirement /tmp/flushcheck/requirements.lock \
    && /opt/flushcheck/bin/pip install --quiet --no-deps --no-build-isolation /tmp/flushcheck \
    && rm -rf /tmp/flushcheck
ENV PATH=/opt/flushcheck/bin:${PATH} LANG=C.UTF-8

# After this, a check needs no network, and compiles only what its patch affects.
USER reviewer
WORKDIR /out
RUN flushcheck doctor --fix && flushcheck build --no-patch && rm -rf ~/.m2

ENTRYPOINT ["flushcheck"]
CMD ["--help"]
