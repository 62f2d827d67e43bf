# docs/install.md says how to build and run this with Docker and with Apptainer.
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/phasepoint \
    && /opt/phasepoint/bin/pip install --no-cache-dir /source

FROM python:3.11-slim-bookworm
# Apptainer runs the image read-only, as the caller and with the caller's home. So nothing lives
# under /root, and what is compiled for a run goes to the working folder.
COPY --from=build /opt/phasepoint /opt/phasepoint
# The OpenMP runtime is for programs that were compiled outside the container.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/phasepoint/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /work
ENTRYPOINT ["phasepoint"]
CMD ["--help"]
