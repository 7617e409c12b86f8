FROM python:3.11-slim AS build
# The CPU build of torch is a tenth the size. The GPU worker's image takes PyPI's, which has CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m venv /opt/fairdiag
WORKDIR /source
COPY constraints.txt ./
RUN /opt/fairdiag/bin/pip install --no-cache-dir --constraint constraints.txt --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY migrations migrations
COPY worker worker
RUN /opt/fairdiag/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 fairdiag
COPY --from=build /opt/fairdiag /opt/fairdiag
ENV PATH=/opt/fairdiag/bin:$PATH
USER 10001
WORKDIR /home/fairdiag
EXPOSE 8000
CMD ["fairdiag", "serve", "--host", "0.0.0.0"]
