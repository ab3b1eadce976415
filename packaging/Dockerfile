# From the project's root: docker build -f packaging/Dockerfile -t seawall .
FROM debian:12-slim AS build
COPY . /seawall
RUN /seawall/dev deb

FROM debian:12-slim
RUN --mount=from=build,source=/seawall/build-deb,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/seawall_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 700 -o 10001 -g 10001 /var/lib/seawall

# Mount your own /etc/seawall/seawall.yaml: the package's listens on loopback only.
ENV STATE_DIRECTORY=/var/lib/seawall
WORKDIR /etc/seawall
USER 10001:10001
VOLUME /var/lib/seawall
EXPOSE 6380 6381
ENTRYPOINT ["seawall"]
CMD ["serve"]
