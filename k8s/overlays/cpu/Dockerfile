# From the root of the repository: docker build -f k8s/overlays/cpu/Dockerfile .
FROM python:3.11-slim

COPY pyproject.toml requirements.txt README.md LICENSE /src/
COPY client /src/client
COPY server /src/server
COPY engine_ext /src/engine_ext
# Add a package for each language that clients may ask for.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends tesseract-ocr-eng \
 && apt-get clean
RUN python3 -m pip install --no-cache-dir uv==0.13.15 \
 && uv pip install --no-cache --compile-bytecode --python "$(command -v python3)" \
      --constraint /src/requirements.txt '/src[server,cluster,web]'

RUN useradd --uid 10001 --create-home --home-dir /var/lib/pagestream pagestream
USER 10001
WORKDIR /var/lib/pagestream
ENTRYPOINT ["pagestream-server"]
