# From the repository's root:
#   docker build -f docker/Dockerfile -t patchbay .
#   docker build -f docker/Dockerfile -t patchbay:runtimes --target runtimes .
# With --build-context binary=DIR, where DIR holds patchbay and ca-certificates.crt,
# nothing is compiled, and the default target pulls nothing.

FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /patchbay ./cmd/patchbay

FROM scratch AS binary
COPY --from=build /patchbay /etc/ssl/certs/ca-certificates.crt /

# An empty folder to copy, since scratch has no mkdir.
FROM scratch AS folders
WORKDIR /empty

FROM ghcr.io/astral-sh/uv:0.9 AS uv

# With Node, Python and uv, for servers that npx or uvx starts.
FROM docker.io/library/node:24-trixie-slim AS runtimes
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git python3 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 patchbay \
    && useradd --no-log-init --uid 65532 --gid 65532 --home-dir /var/lib/patchbay/home --no-create-home patchbay \
    && install -d -o 65532 -g 65532 /var/lib/patchbay /var/lib/patchbay/home
COPY --from=uv /uv /uvx /usr/local/bin/
COPY --from=binary --chmod=755 /patchbay /usr/local/bin/patchbay
COPY packaging/image/patchbay.yaml /etc/patchbay/
# Servers inherit HOME, so npm's and uv's caches are on the volume.
ENV HOME=/var/lib/patchbay/home \
    PATCHBAY_CONFIG=/etc/patchbay/patchbay.yaml \
    PATCHBAY_DATA_DIR=/var/lib/patchbay \
    SQLITE_TMPDIR=/var/lib/patchbay
USER 65532:65532
VOLUME /var/lib/patchbay
EXPOSE 7373
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s CMD ["/usr/local/bin/patchbay", "health"]
ENTRYPOINT ["/usr/local/bin/patchbay"]
CMD ["serve"]

# The default: Patchbay alone, for servers on the network.
FROM scratch AS minimal
COPY --from=binary /ca-certificates.crt /etc/ssl/certs/
COPY --from=binary --chmod=755 /patchbay /usr/local/bin/patchbay
COPY packaging/image/passwd packaging/image/group /etc/
COPY packaging/image/patchbay.yaml /etc/patchbay/
COPY --from=folders --chown=65532:65532 /empty /var/lib/patchbay
# Plugins' sockets go here. SQLite's large sorts go to the volume, so a read-only root needs nothing else.
COPY --from=folders --chown=65532:65532 /empty /tmp
ENV PATH=/usr/local/bin \
    HOME=/var/lib/patchbay/home \
    PATCHBAY_CONFIG=/etc/patchbay/patchbay.yaml \
    PATCHBAY_DATA_DIR=/var/lib/patchbay \
    SQLITE_TMPDIR=/var/lib/patchbay
USER 65532:65532
VOLUME /var/lib/patchbay
EXPOSE 7373
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s CMD ["/usr/local/bin/patchbay", "health"]
ENTRYPOINT ["/usr/local/bin/patchbay"]
CMD ["serve"]
