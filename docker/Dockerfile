# The GPU image. From the repository's root:
#   docker build -f docker/Dockerfile -t saccade .
# The two bases must be of one distribution and release. CUDA 12.8 is the first with machine code
# for every GPU from Turing to Blackwell, so that no driver has to compile PTX newer than itself.
ARG BUILD_IMAGE=docker.io/nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04
ARG RUNTIME_IMAGE=docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY scripts/install-packages scripts/install-rdkafka scripts/
RUN scripts/install-packages build && apt-get install -y --no-install-recommends ccache
RUN scripts/install-rdkafka
COPY . .
ARG CMAKE_OPTIONS=
ARG CMAKE_BUILD_PARALLEL_LEVEL=
ARG CCACHE_DIR=/var/cache/ccache
ARG LANG
RUN --mount=type=cache,target=/var/cache/ccache \
    scripts/build -DSACCADE_CUDA=ON -DSACCADE_RELEASE=ON ${CMAKE_OPTIONS} saccade
RUN docker/stage /stage

FROM ${RUNTIME_IMAGE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates tzdata \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 saccade \
    && useradd --uid 10001 --gid saccade --home-dir /var/lib/saccade --no-log-init saccade \
    && install -d -o saccade -g saccade /var/lib/saccade
COPY --from=build /stage/ /
# These would take the place of an older driver's libraries, and they fail on a GeForce.
RUN rm -rf /usr/local/cuda*/compat
RUN ldconfig && saccade --version

# The base asks for a driver as new as itself, but any of the same major version will do.
ARG CUDA_DRIVER=12.0
ENV NVIDIA_REQUIRE_CUDA="cuda>=${CUDA_DRIVER}"
# Without `video`, the container gets no NVDEC.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
ENV SACCADE_CACHE=/var/lib/saccade/cache SACCADE_STATE=/var/lib/saccade/state
USER 10001:10001
VOLUME /var/lib/saccade
WORKDIR /var/lib/saccade
EXPOSE 8470
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["saccade-healthcheck"]
ENTRYPOINT ["saccade"]
CMD ["run", "--config", "/etc/saccade/saccade.yaml"]
