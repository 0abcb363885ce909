# The full image has compilers, for platforms on which a dependency has no wheel.
FROM python:3.11.14-bookworm AS build
ENV PATH=/opt/forecase/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python -m venv /opt/forecase
WORKDIR /source

# PyTorch's default build brings CUDA's libraries. Its index of CPU builds gives a smaller image.
ARG TORCH_INDEX=
RUN pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch

# Dependencies get a layer of their own, which a change to the code leaves cached.
COPY pyproject.toml ./
RUN python -c 'import tomllib; \
project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
print(*project["dependencies"], *project["optional-dependencies"]["schemas"], sep="\n")' \
    > requirements.txt \
    && pip install --requirement requirements.txt
COPY . ./
RUN pip wheel --no-deps --wheel-dir /wheels .

FROM python:3.11.14-slim-bookworm
ENV PATH=/opt/forecase/bin:$PATH PYTHONUNBUFFERED=1
# On the volume, so that a new container need not compile again.
ENV NUMBA_CACHE_DIR=/data/.compiled
COPY --from=build /opt/forecase /opt/forecase
COPY --from=build /wheels /wheels
# A new volume takes its owner from the folder that it is mounted on.
RUN pip install --no-cache-dir --no-deps /wheels/*.whl \
    && useradd --uid 10001 --create-home forecase \
    && install --directory --owner forecase --group forecase /data /input
USER forecase
WORKDIR /data
EXPOSE 8066
CMD ["forecase", "--help"]
