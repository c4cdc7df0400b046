FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo build --release --locked && mkdir -m 700 /state

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /build/target/release/sluice /usr/local/bin/sluice
# Mount a volume here, or the audit trail and the budget for changes end with the container.
COPY --from=build --chown=65532:65532 /state /var/lib/sluice
ENV XDG_STATE_HOME=/var/lib
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/sluice"]
