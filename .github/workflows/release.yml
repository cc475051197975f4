# A tag such as v0.1.0 publishes the archives, the image and the chart.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
      - id: names
        name: Require one version in the tag, the crates, the chart and the changelog
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/driftless/Chart.yaml
          grep -Fx "appVersion: $version" charts/driftless/Chart.yaml
          grep -Fx "## $version" CHANGELOG.md
          printf 'version=%s\nimage=ghcr.io/%s\n' "$version" "${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  archive:
    needs: version
    strategy:
      matrix:
        # The oldest Ubuntu with OpenSSL 3, since a binary needs the glibc that it was built on.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - name: Link OpenSSL in, which macOS lacks
        if: runner.os == 'macOS'
        run: echo OPENSSL_STATIC=1 >> "$GITHUB_ENV"
      - run: scripts/release-archive
      - run: target/release/driftless demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist

  image:
    needs: [version, archive]
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: amd64 }
          - { runner: ubuntu-24.04-arm, arch: arm64 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.arch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - run: docker build --tag "$IMAGE" . && docker run --rm "$IMAGE" --version
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
      - run: docker push "$IMAGE"

  publish:
    needs: [version, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.version.outputs.version }}
      IMAGE: ${{ needs.version.outputs.image }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Join the images
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Push the chart, pointed at that image
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/driftless/values.yaml
          helm package charts/driftless --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "dist/driftless-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Make the release
        run: |
          awk -v version="$VERSION" '/^## / { is_ours = $2 == version; next } is_ours' CHANGELOG.md > notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/* docs/driftless.schema.json
