# docker build -f deploy/container/Dockerfile -t chdask .
FROM python:3.11-slim
# For GPU workers, pass --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY chdask /src/chdask
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" "$(grep ^torch== /src/constraints.txt)" \
    && pip install --no-cache-dir -c /src/constraints.txt /src \
    && useradd --create-home --uid 1000 chdask
USER 1000
WORKDIR /data
CMD ["chdask", "--help"]
