# From the root of the repository: docker build -f k8s/overlays/gpu/Dockerfile .
# For AMD, add --build-arg VARIANT=-rocm720-mi30x, or the ending of SGLang's tag for your card.
ARG VARIANT=
FROM lmsysorg/sglang:v1.0.1${VARIANT}

COPY pyproject.toml requirements.txt README.md LICENSE /src/
COPY client /src/client
COPY server /src/server
COPY engine_ext /src/engine_ext
# The image keeps its own SGLang and torch, and its NumPy, to which its numba is tied.
RUN grep -v '^numpy==' /src/requirements.txt > /src/constraints.txt \
 && python3 -m pip install --no-cache-dir --break-system-packages \
      --constraint /src/constraints.txt '/src[server,cluster,web]'

RUN useradd --uid 10001 --create-home --home-dir /var/lib/pagestream pagestream
USER 10001
WORKDIR /var/lib/pagestream
# As this user, because the base image was made for root.
RUN python3 -c 'from pagestream_engine.sglang import launch; launch.require_tested_version()'
ENTRYPOINT ["pagestream-server"]
