FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

# glibc, OpenSSL, CA certificates and a user, and no shell. libgit2 and libssh2 are linked in, so SSH needs no client.
FROM gcr.io/distroless/cc-debian12:nonroot
# libgit2 and libssh2 need zlib, which this image lacks.
COPY --from=build /usr/lib/*-linux-gnu/libz.so.1 /usr/lib/
COPY --from=build /src/target/release/driftless /usr/local/bin/driftless
ENV DRIFTLESS_CACHE_DIR=/tmp/cache
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/driftless"]
CMD ["run", "--listen", "0.0.0.0:9464"]
